"""From `library`, `exposure` and `control` to named arms, paired with their controls."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skilltax.core import NO_SKILLS, Arm, Exposure, InputError, Library, SearchBackend
from skilltax.core.errors import Problems
from skilltax.core.places import expanded, shortened
from skilltax.skills.beside import changed_beside, changed_beside_since
from skilltax.skills.exposures import expose
from skilltax.skills.git import read_library_at
from skilltax.skills.library import read_library

_GIT = "git:"


@dataclass(frozen=True)
class Contrast:
    control: Arm
    treatment: Arm | None
    """None when only the control is to run."""
    untested: tuple[str, ...] = ()
    """The files beside the skills that differ between the two, and that no arm holds."""

    @property
    def arms(self) -> tuple[Arm, ...]:
        return (self.control, self.treatment) if self.treatment else (self.control,)


def contrasts_of(
    libraries: Sequence[str],
    exposures: Sequence[Exposure],
    controls: Sequence[str],
    exclude: Collection[Path] = (),
    unbuilt: Mapping[str, Library] | None = None,
    commits: Collection[str] = (),
) -> tuple[tuple[Contrast, ...], list[str]]:
    """Each library at each exposure against each control, and the libraries' warnings.

    `unbuilt` holds more treatments by name, which have no folder yet. The tasks start from
    `commits`.
    """
    unbuilt = unbuilt or {}
    treated = list(dict.fromkeys(_folder(text) for text in libraries if text != NO_SKILLS))
    others = [_folder(c) for c in controls if c != NO_SKILLS and not c.startswith(_GIT)]
    names = arm_names([*treated, *others], reserved=unbuilt)
    read, problems = {}, Problems()
    for folder in names:
        with problems.noted():
            read[folder] = read_library(shortened(folder), exclude, commits)
    if problems.messages:
        advice = " Name your libraries with library=A,B." if len(problems.messages) > 1 else ""
        raise InputError(" ".join(problems.messages) + advice)

    def control_for(control: str, folder: Path | None) -> Arm:
        if control == NO_SKILLS:
            return Arm(NO_SKILLS)
        if not control.startswith(_GIT):
            return arm_of(read[_folder(control)], names[_folder(control)], control)
        if folder is None:
            raise InputError(f"control={control} is an earlier commit of a library. Set library=.")
        ref = control.removeprefix(_GIT)
        earlier = read_library_at(shortened(folder), ref, exclude, commits)
        return arm_of(earlier, f"{names[folder]}@{ref}", f"{shortened(folder)} at {ref}")

    contrasts = []
    for control in controls:
        pairs = []
        for folder in treated:
            base, untested = control_for(control, folder), _untested(folder, control)
            for exposure in exposures:
                treatment = arm_of(read[folder], names[folder], str(shortened(folder)), exposure)
                if treatment.name != base.name:
                    pairs.append(Contrast(base, treatment, untested))
        pairs += [
            Contrast(control_for(control, None), arm_of(library, name, name, exposure))
            for name, library in unbuilt.items()
            for exposure in exposures
        ]
        if treated and not pairs:
            raise InputError(
                f"control={control} is the library itself, so there is nothing to compare. "
                "Name another folder, git:REF or none."
            )
        if NO_SKILLS in libraries and control != NO_SKILLS and not control.startswith(_GIT):
            pairs.append(Contrast(control_for(control, None), Arm(NO_SKILLS)))
        contrasts += pairs or [Contrast(control_for(control, None), None)]
    return tuple(contrasts), [warning for lib in read.values() for warning in lib.warnings]


def _untested(library: Path, control: str) -> tuple[str, ...]:
    if control.startswith(_GIT):
        return tuple(changed_beside_since(library, control.removeprefix(_GIT)))
    return () if control == NO_SKILLS else tuple(changed_beside(library, _folder(control)))


def arm_of(library: Library, name: str, source: str, exposure: Exposure = "full") -> Arm:
    label = name if exposure == "full" else f"{name}:{exposure}"
    origin = name, Arm(name, library.skills).digest
    made = expose(library, exposure if library.skills else "full", label)
    return replace(made, library=source, exposure=exposure, origin=origin, built=library.built)


def with_search(
    contrasts: Sequence[Contrast], backend: SearchBackend, also_without: bool
) -> tuple[Contrast, ...]:
    """The contrasts with search in both arms, after the gain from search alone if that is run."""

    def searching(arm: Arm) -> Arm:
        return replace(arm, name=f"{arm.name}+search", search=backend)

    both = [
        Contrast(searching(c.control), c.treatment and searching(c.treatment), c.untested)
        for c in contrasts
    ]
    if not also_without:
        return tuple(both)
    alone = {c.control.name: Contrast(c.control, searching(c.control)) for c in contrasts}
    return tuple(c for c in (*alone.values(), *both, *contrasts) if c.treatment)


def arm_names(folders: Sequence[Path], reserved: Collection[str] = ()) -> dict[Path, str]:
    """Each folder's name, extended with its parents' for as long as two would collide."""
    depths = dict.fromkeys(folders, 1)
    while True:
        names = {folder: "/".join(folder.parts[1:][-depth:]) for folder, depth in depths.items()}
        taken = Counter([NO_SKILLS, *reserved, *names.values()])
        longer = [f for f, name in names.items() if taken[name] > 1 and depths[f] < len(f.parts)]
        if not longer:
            return {f: str(f) if taken[name] > 1 else name for f, name in names.items()}
        for folder in longer:
            depths[folder] += 1


def _folder(text: str) -> Path:
    """Absolute, but with symlinks kept, so that an arm has the name that the user typed."""
    path = Path(os.path.normpath(expanded(text).absolute()))
    return path.parent if path.name.lower() == "skill.md" and path.is_file() else path
