from collections.abc import Iterator

from torchmend.knowledge.stack import is_stack
from torchmend.model.fault import importing
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot


def shadowed_module(snapshot: Snapshot) -> Iterator[Finding]:
    for shadow in snapshot.shadows:
        step = f"Rename or move {shadow.path}, or take its folder off Python's search path."
        when = "" if shadow.certain else ", in programs started from this folder"
        yield Finding(
            "module-shadowed",
            "error" if shadow.certain else "warning",
            f"Another file named {shadow.module} hides the installed {shadow.distribution}",
            (shadow.distribution,),
            (f"Python finds {shadow.path} first: its folder is {shadow.reason}",),
            f"import {shadow.module}{when}",
            Fix(f"Get the other {shadow.module} out of the way", steps=(step,)),
            "proven" if shadow.certain else "likely",
            broken=importing(shadow.module),
        )


def hidden_copy(snapshot: Snapshot) -> Iterator[Finding]:
    """A copy outside the environment, such as a `pip install --user`, beats its own."""
    own = snapshot.interpreter.site_packages
    for hidden in snapshot.distributions:
        used = snapshot.installed[hidden.name]
        differs = used.location != own and used.version != hidden.version
        if own and hidden.location == own and differs and is_stack(hidden.name):
            step = (
                f"Uninstall the copy in {used.location}, or keep that folder off the search path: "
                "clear PYTHONPATH, or start Python with -s."
            )
            yield Finding(
                "module-shadowed",
                "warning",
                f"{used.name} {used.version} from outside hides this environment's own",
                (used.name,),
                (f"{used.location} comes before {own}, which has {hidden.version}",),
                fix=Fix(f"Keep one {used.name}", steps=(step,)),
            )


RULES = (shadowed_module, hidden_copy)
