// Labels given in this tab. They show at once, and are sent one by one so that undo keeps its order.

import * as api from "./api.js";
import { toast } from "./dom.js";

const history = [];
let sending = Promise.resolve();

/** Sends "verdict" events, with `{concept, shot, positive, undone}` as their detail. */
export const events = new EventTarget();

/** Resolves once the server has everything given so far. */
export const sent = () => sending;

export function add(concept, shot, positive, before) {
  const label = { concept, shot, before };
  history.push(label);
  announce({ concept, shot, positive });
  send(
    async () =>
      (label.id = (
        await api.post("labels", { concept, shot_id: shot.shot_id, positive })
      ).label_id),
    () => announce({ concept, shot, positive: before }),
  );
}

export function undo() {
  const label = history.pop();
  if (!label) return toast("There is no label to undo.");
  const { concept, shot, before } = label;
  announce({ concept, shot, positive: before, undone: true });
  send(
    () => label.id && api.remove(`labels/${label.id}`).catch(api.ifMissing()),
    () => history.push(label),
  );
}

function announce(detail) {
  events.dispatchEvent(new CustomEvent("verdict", { detail }));
}

function send(request, onFailure) {
  sending = sending.then(request).then(
    () => events.dispatchEvent(new Event("saved")),
    (error) => {
      onFailure();
      toast(`That was not saved. ${error.message}`);
    },
  );
}
