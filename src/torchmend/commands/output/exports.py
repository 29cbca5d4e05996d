"""A plan as a file for pip or uv."""

import json
from dataclasses import replace
from pathlib import Path

from torchmend.knowledge.builds import torch_index
from torchmend.knowledge.sources import labels_its_variant
from torchmend.model.plan import Pin, Plan
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import public, series

FORMATS = ("requirements", "constraints", "pyproject")
_MARKERS = {"windows": "win32", "linux": "linux", "macos": "darwin"}


def export_lines(plan: Plan, snapshot: Snapshot, form: str) -> list[str]:
    target = f"Python {series(snapshot.interpreter.version)} on {(snapshot.platform or '').title()}"
    lines = [f"# Chosen by torchmend from its tables, for {target}; not verified."]
    lines += [
        f"# {pin.name} is a community build from {pin.wheel.source}."
        for pin in plan.pins
        if pin.wheel and pin.wheel.community
    ]
    if form == "pyproject":
        return lines + _pyproject(plan, snapshot)
    lines += [f"--extra-index-url {torch_index(variant)}" for variant in _variants(plan)]
    if form == "requirements":
        return lines + [exact_requirement(pin) for pin in plan.pins]
    return lines + _constraints(plan, snapshot)


def exact_requirement(pin: Pin) -> str:
    if pin.wheel or not pin.version:
        return pin.requirement
    label = f"+{pin.builds[0]}" if pin.builds[0] and labels_its_variant(pin.name) else ""
    return replace(pin, specifier=f"=={public(pin.version)}{label}").requirement


def _constraints(plan: Plan, snapshot: Snapshot) -> list[str]:
    """A constraint has neither extras nor a path, and without a version it says nothing."""
    held = [f"torch=={snapshot.version_of('torch')}"] if snapshot.torch else []
    pins = (replace(pin, extras=()) for pin in plan.pins if pin.version or pin.specifier)
    lines = [
        f"{pin.name}=={public(pin.wheel.version)}" if pin.wheel else exact_requirement(pin)
        for pin in pins
    ]
    return lines if plan.pin("torch") else held + lines


def _variants(plan: Plan) -> list[str]:
    return sorted({pin.builds[0] for pin in plan.pins if pin.builds[0] and not pin.wheel})


def _pyproject(plan: Plan, snapshot: Snapshot) -> list[str]:
    python = f"=={series(snapshot.interpreter.version)}.*"
    marker = f"sys_platform == '{_MARKERS[snapshot.platform or 'linux']}'"
    lines = ["[project]", f"requires-python = {_string(python)}", "dependencies = ["]
    lines += [f"    {_string(_dependency(pin))}," for pin in plan.pins]
    lines += ["]", "", "[tool.uv]", f"environments = [{_string(marker)}]"]
    if variants := _variants(plan):
        lines += ["", "[tool.uv.sources]"]
        lines += [
            f'{pin.name} = {{ index = "pytorch-{pin.builds[0]}" }}'
            for pin in plan.pins
            if pin.builds[0] and not pin.wheel
        ]
    for variant in variants:
        lines += ["", "[[tool.uv.index]]", f'name = "pytorch-{variant}"']
        lines += [f"url = {_string(torch_index(variant))}", "explicit = true"]
    return lines


def _dependency(pin: Pin) -> str:
    if pin.wheel and "://" not in pin.wheel.url:
        return replace(pin, wheel=None, url=Path(pin.wheel.url).as_uri()).requirement
    return exact_requirement(pin)


def _string(text: str) -> str:
    """JSON's escapes are TOML's too."""
    return json.dumps(text, ensure_ascii=False)
