// The files that were picked or dropped, each by its path within what was chosen.

const READ_AT_ONCE = 64;

export const picked = (files) => ({
  files: new Map(files.map((file) => [file.webkitRelativePath || file.name, file])),
  unreadable: [],
});

/** Call it during the event: the browser takes the items back afterwards. */
export async function dropped({ items }) {
  const found = { files: new Map(), unreadable: [] };
  const add = (path, file) => {
    // Search results that are dragged together may have one name.
    for (let n = 2, first = path; found.files.has(path); n++) path = `${n}/${first}`;
    found.files.set(path, file);
  };
  const walk = async (entry) => {
    const path = entry.fullPath.slice(1);
    try {
      if (entry.isFile) return add(path, await new Promise(entry.file.bind(entry)));
      const reader = entry.createReader();
      const next = () => new Promise(reader.readEntries.bind(reader));
      for (let some; (some = await next()).length;)
        while (some.length) await Promise.all(some.splice(0, READ_AT_ONCE).map(walk));
    } catch {
      found.unreadable.push(path);
    }
  };
  const chosen = [...items].filter(({ kind }) => kind === "file");
  for (const [entry, file] of chosen.map((it) => [it.webkitGetAsEntry(), it.getAsFile()]))
    await (entry?.isDirectory ? walk(entry) : add(file.name, file));
  return found;
}
