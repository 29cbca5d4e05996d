"""Runs beside one release: lists statements that use its names, or gives their tracebacks."""

import importlib
import inspect
import json
import sys
import traceback
import warnings


def uses(modules):
    """Each statement, with its kind and the name that it needs."""
    for name in modules:
        importlib.import_module(name)
    top = modules[0]
    for name, module in sorted(sys.modules.items()):
        if name.partition(".")[0] != top or "._" in name or getattr(module, "__name__", 0) != name:
            continue
        yield f"import {name}", ("module", name.rpartition(".")[2])
        for attribute in dir(module):
            value = vars(module).get(attribute)
            home = getattr(value, "__module__", None) or top
            if attribute[0] == "_" or inspect.ismodule(value) or not str(home).startswith(top):
                continue
            yield f"from {name} import {attribute}", ("name", attribute)
            if name in modules:
                yield f"import {name}; {name}.{attribute}", ("attribute", attribute)
            if home == name and getattr(value, "__name__", None) == attribute:
                yield from members(f"from {name} import {attribute}; {attribute}", value)


def members(start, value):
    if inspect.isfunction(value):
        yield from keywords(start, value)
    elif inspect.isclass(value):
        for name, member in vars(value).items():
            if inspect.isfunction(member) and (name[0] != "_" or name == "__init__"):
                yield f"{start}.{name}", ("method", name)
                yield from keywords(f"{start}.{name}", member)


def keywords(call, function):
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.default is not parameter.empty and name[0] != "_":
            yield f"{call}({name}=None)", ("keyword", name)


def tracebacks(statements):
    for statement in statements:
        try:
            if is_accepted(statement):
                continue  # a real call could do anything
            exec(compile(statement, __file__, "exec"), {})
        except (ImportError, AttributeError):
            # Where its module or class is what is missing, the statement tests something else.
            if lacks_its_last_name(statement, str(sys.exc_info()[1])):
                yield statement, traceback.format_exc()
        except TypeError as error:
            if "unexpected keyword" in str(error):
                yield statement, traceback.format_exc()
        except Exception:
            continue


def is_accepted(statement):
    start, _, keyword = statement.removesuffix("=None)").partition("(")
    if not keyword:
        return False
    imports, _, function = start.partition("; ")
    names = {}
    exec(imports, names)
    parameters = inspect.signature(eval(function, names)).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def lacks_its_last_name(statement, message):
    last = statement.replace(".", " ").split()[-1]
    return "(" not in last and f"{last}'" in message


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job = json.load(sys.stdin)
    found = uses(job["modules"]) if "modules" in job else tracebacks(job["statements"])
    print("\n" + json.dumps(dict(found)))
