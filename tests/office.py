"""Workbooks saved again by LibreOffice, in each format that it offers its users."""

import subprocess

from tests.services import find_program

_FORMATS = {
    "xlsx": ("Calc MS Excel 2007 XML", ""),
    "ods": ("calc8", ""),
    # The separator, the quote and the character set, by number.
    "csv": ("Text - txt - csv (StarCalc)", "44,34,76"),
    "semicolons.csv": ("Text - txt - csv (StarCalc)", "59,34,76"),
    "latin.csv": ("Text - txt - csv (StarCalc)", "44,34,1"),
}
_LIBRARY = 'xmlns:library="http://openoffice.org/2000/library"'
_PROFILE = {
    # Otherwise the first start puts its own macros in place of these.
    "registrymodifications.xcu": """
        <oor:items xmlns:oor="http://openoffice.org/2001/registry">
          <item oor:path="/org.openoffice.Setup/Office">
            <prop oor:name="ooSetupInstCompleted"><value>true</value></prop>
          </item>
        </oor:items>""",
    "basic/script.xlc": f"""
        <library:libraries {_LIBRARY}>
          <library:library library:name="Standard" library:link="false"/>
        </library:libraries>""",
    "basic/Standard/script.xlb": f"""
        <library:library {_LIBRARY} library:name="Standard">
          <library:element library:name="Saving"/>
        </library:library>""",
    "basic/Standard/Saving.xba": """
        <script:module xmlns:script="http://openoffice.org/2000/script" script:name="Saving">
          Function Opened(url)
            Dim how(0) As New com.sun.star.beans.PropertyValue
            how(0).Name = "Hidden" : how(0).Value = True
            Opened = StarDesktop.loadComponentFromURL(url, "_blank", 0, how())
          End Function
          Sub Save(book, url, filter, options)
            Dim how(1) As New com.sun.star.beans.PropertyValue
            how(0).Name = "FilterName" : how(0).Value = filter
            how(1).Name = "FilterOptions" : how(1).Value = options
            book.storeToURL(url, how())
          End Sub
          Sub Main
            STEPS
          End Sub
        </script:module>""",
}


def save_again(workbooks, folder):
    """Gives a.csv, a.ods and so on for a.xlsx. `--convert-to` would take a start for each."""
    steps = []
    for path in workbooks:
        steps.append(f'book = Opened("{path.as_uri()}")')
        for suffix, (name, options) in _FORMATS.items():
            url = (folder / f"{path.stem}.{suffix}").as_uri()
            steps.append(f'Save(book, "{url}", "{name}", "{options}")')
        steps.append("book.close(True)")
    for name, text in _PROFILE.items():
        (path := folder / "profile/user" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.strip().replace("STEPS", "\n".join(steps)))
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [find_program("soffice"), profile, "--headless", "macro:///Standard.Saving.Main"]
    subprocess.run(command, check=True, capture_output=True, timeout=600)
    return folder
