"""A launcher on the desktop, which starts the workbench with no terminal."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from birdsurvey.errors import BirdsurveyError

_ARGUMENTS = ["-P", "-m", "birdsurvey", "open", "--launched"]
_ICON = Path(__file__).parents[1] / "page" / "icon.svg"
_MAKE_LINK = (
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK);"
    "$link.TargetPath = $env:TARGET; $link.Arguments = $env:ARGUMENTS;"
    "$link.WorkingDirectory = $env:FOLDER; $link.WindowStyle = 7; $link.Save()"
)


def make_shortcut() -> tuple[Path, Path]:
    """Returns the launcher, and the folder that its new results go in."""
    desktop, work = platformdirs.user_desktop_path(), platformdirs.user_documents_path()
    work /= "birdsurvey"
    make = {"win32": _for_windows, "darwin": _for_macos}.get(sys.platform, _for_linux)
    try:
        for folder in (desktop, work):
            folder.mkdir(parents=True, exist_ok=True)
        return make(desktop, work), work
    except (OSError, subprocess.CalledProcessError) as error:
        raise BirdsurveyError(
            f"{desktop}: the launcher could not be made ({error}). Check that you may write there."
        ) from error


def _for_linux(desktop: Path, work: Path) -> Path:
    quoted = re.sub(r'(["`$\\])', r"\\\1", sys.executable).replace("%", "%%")
    entry = {
        "Type": "Application",
        "Name": "birdsurvey",
        "Comment": "Count birds in aerial and colony imagery",
        "Exec": " ".join([f'"{quoted}"', *_ARGUMENTS]),
        "Path": str(work),
        "Icon": str(_ICON),
        "Terminal": "false",
        "Categories": "Science;",
    }
    lines = ["[Desktop Entry]", *(f"{key}={value}" for key, value in entry.items())]
    text = "\n".join(lines).replace("\\", "\\\\") + "\n"
    # Some desktops show no icons, so it goes in the menu of applications too.
    for folder in (platformdirs.user_data_path() / "applications", desktop):
        _write_program(launcher := folder / "birdsurvey.desktop", text)
    if gio := shutil.which("gio"):  # GNOME starts only launchers that are marked so.
        subprocess.run([gio, "set", launcher, "metadata::trusted", "true"], capture_output=True)
    return launcher


def _for_macos(desktop: Path, work: Path) -> Path:
    bundle = desktop / "birdsurvey.app"
    command = shlex.join([sys.executable, *_ARGUMENTS])
    script = f"#!/bin/sh\ncd {shlex.quote(str(work))}\n{command} >/dev/null 2>&1 &\n"
    _write_program(bundle / "Contents/MacOS/birdsurvey", script)
    facts = {"CFBundleExecutable": "birdsurvey", "CFBundlePackageType": "APPL"}
    facts |= {"CFBundleName": "birdsurvey", "CFBundleIdentifier": "birdsurvey.workbench"}
    # Without this, macOS runs a script's programs as if on an Intel processor.
    native = {"LSArchitecturePriority": ["arm64"]}
    (bundle / "Contents/Info.plist").write_bytes(plistlib.dumps({**facts, **native}))
    return bundle


def _for_windows(desktop: Path, work: Path) -> Path:
    link = desktop / "birdsurvey.lnk"
    facts = {"LINK": link, "TARGET": sys.executable, "ARGUMENTS": " ".join(_ARGUMENTS)}
    variables = {name: str(value) for name, value in {**facts, "FOLDER": work}.items()}
    command = ["powershell", "-NoProfile", "-NonInteractive", "-Command", _MAKE_LINK]
    subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)
    return link


def _write_program(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    path.chmod(0o755)
