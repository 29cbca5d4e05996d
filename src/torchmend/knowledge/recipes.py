"""How to get a module that a plain pip command does not supply."""

from torchmend.knowledge.tables import rows, table
from torchmend.model.record import record


@record
class Recipe:
    modules: tuple[str, ...]
    how: str
    source: str


def recipe_for(module: str) -> str | None:
    found = (row.how for row in rows("recipes", "recipe", Recipe) if module in row.modules)
    return from_its_repository(module) or next((how.format(module=module) for how in found), None)


def from_its_repository(module: str) -> str | None:
    if repository := table("recipes")["compiled"]["repositories"].get(module):
        return (
            f"Install the {module} wheel that the program's authors made for your torch, or "
            f"build it from source (github.com/{repository}) with `torchmend build FOLDER`"
        )
    if repository := table("recipes")["plain"]["repositories"].get(module):
        address = f"git+https://github.com/{repository}"
        return (
            f"Install {module} from its authors' repository: `python -m pip install {address}` "
            "(add @COMMIT if the program's requirements name a commit)"
        )
    return None
