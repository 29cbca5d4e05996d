import json

import pytest
import tomli

from tests.mend.shop import GOOD_TRITON, TORCH, TRITON, VISION, shop, torch_files  # noqa: F401
from torchmend.commands.install import install
from torchmend.commands.main import main
from torchmend.knowledge.publishers import known_wheels, publishers
from torchmend.system.host import host_platform

# ruff: noqa: F811
ELSEWHERE = ["--platform", "windows", "--python-version", "3.12", "--gpu", "RTX 4070 Ti"]
FLASH = "mjun0812/flash-attention-prebuild-wheels"


def test_a_stack_is_installed_from_pytorchs_index(shop):
    for variant in ("cu126", "cu130"):
        torch = f"{TORCH}+{variant}"
        shop.sells("torch", torch, torch_files(torch), ["sympy"], index=f"whl/{variant}")
        shop.sells("torchvision", f"{VISION}+{variant}", index=f"whl/{variant}")
    shop.sells("sympy", "1")
    flags = "--gpu", "RTX 3060", "--driver", "560.94"
    assert shop.change("install", f"torch=={TORCH}", "torchvision", *flags)["ok"]
    expected = {"torch": f"{TORCH}+cu126", "torchvision": f"{VISION}+cu126", "sympy": "1"}
    assert shop.versions() == expected


def test_a_cpu_torch_never_stands_in_for_a_cuda_one(shop):
    shop.sells("torch", TORCH, torch_files(f"{TORCH}+cpu"))
    shop.server.pages["/whl/cu130/torch/"] = 502, {}, b""
    before = shop.state()
    report = shop.change("install", f"torch=={TORCH}+cu130")
    assert "502" in report["problem"]
    assert shop.state() == before


def test_torch_is_downloaded_only_once_the_other_packages_and_constraints_allow_it(
    shop, tmp_path, monkeypatch
):
    for torch in (f"{TORCH}+cpu", "2.10.0+cpu", "2.14.1+cpu"):
        shop.sells("torch", torch, torch_files(torch), index="whl/cpu")
    shop.sells("app", "1", requires=["torch<2.11"])
    (tmp_path / "c.txt").write_text("torch!=2.10.0")
    monkeypatch.setenv("PIP_CONSTRAINT", (tmp_path / "c.txt").as_uri())
    assert "no wheel of ap " in shop.change("install", "torch", "ap", "--gpu", "none")["problem"]
    assert shop.change("install", "torch", "app", "--gpu", "none")["ok"]
    assert {*shop.server.asked_for("/files/torch")} == {
        f"/files/torch-{TORCH}+cpu-py3-none-any.whl"
    }


def test_a_folder_of_wheels_is_enough(shop):
    shop.wheel("torch", f"{TORCH}+cpu", torch_files(f"{TORCH}+cpu"))
    flags = "--gpu", "none", "--no-index", "--find-links", shop.stock
    assert shop.change("install", "torch", *flags)["ok"]
    assert (shop.versions(), shop.server.requests) == ({"torch": f"{TORCH}+cpu"}, [])


def test_a_requirements_file_moves_neither_torch_nor_what_others_require(shop, tmp_path):
    shop.has_torch()
    shop.has("picky", "1", requires=["shared<2"])
    shop.has("shared", "1")
    shop.sells("torch", "2.14.1")
    shop.sells("shared", "2")
    shop.sells("node", "1", requires=["torch", "shared"])
    shop.sells("node", "2", requires=["shared>=2"])
    shop.sells("node", "3", requires=["torch>=2.14"])
    (tmp_path / "r.txt").write_text("torch==2.14.1\nnode\n")
    outcome = install(python=shop.prefix, requirements=[tmp_path / "r.txt"], verify=False)
    assert [(change.name, change.new) for change in outcome.packages] == [("node", "1")]
    asked = len(shop.server.requests)
    assert install("node", shop.prefix).status == "unchanged"
    assert len(shop.server.requests) == asked


def test_a_dependency_on_torchvision_gets_the_build_of_the_installed_torch(shop):
    shop.has_torch()
    shop.sells("node", "1", requires=["torchvision"])
    shop.sells("torchvision", VISION)
    shop.sells("torchvision", f"{VISION}+cu128", index="whl/cu128")
    assert shop.change("install", "node")["ok"]
    assert shop.versions()["torchvision"] == f"{VISION}+cu128"


def test_a_community_build_needs_its_own_consent(shop):
    shop.has_torch()
    shop.server.release("Dao-AILab/flash-attention", [])
    builds = [shop.wheel("flash-attn", f"2.8.3+cu128torch{torch}") for torch in ("2.8", "2.9")]
    shop.server.release(FLASH, builds[:1], builds[1:])
    report = shop.change("install", "flash-attn")
    assert (report["status"], FLASH in report["problem"]) == ("declined", True)
    assert not shop.server.asked_for("/assets/")
    assert shop.change("install", "flash-attn", "--allow-community")["ok"]
    assert shop.versions()["flash-attn"] == "2.8.3+cu128torch2.9"


def test_known_wheels_serve_while_github_limits_requests(shop):
    shop.has_torch()
    pages = [p for p in publishers("flash-attn", host_platform()) if p.kind == "releases"]
    for page in pages:
        listing = f"/repos/{page.location}/releases?per_page=30"
        shop.server.pages[listing] = 403, {"X-RateLimit-Remaining": "0"}, b""
    report = shop.change("install", "flash-attn")
    if "No prebuilt" in report["problem"]:
        pytest.skip("the tables know no wheel for this Python")
    assert any(wheel.filename in report["problem"] for wheel in known_wheels(page, "flash-attn"))


def test_nunchaku_never_comes_from_the_index(shop):
    shop.has_torch()
    shop.sells("nunchaku", "0.16.1")
    shop.sells("node", "1", requires=["nunchaku"])
    shop.server.release("nunchaku-ai/nunchaku", [shop.wheel("nunchaku", "1.2.1+cu12.8torch2.9")])
    assert shop.change("install", "node")["ok"]
    assert shop.versions()["nunchaku"] == "1.2.1+cu12.8torch2.9"


def test_a_wheel_that_would_bring_an_error_is_not_installed(shop):
    shop.has_torch()
    before = shop.state()
    needs_more = {"peft/__init__.py": "from torch.version import added_later\n"}
    report = shop.change("install", shop.wheel("peft", "0.9.0", needs_more, ["torch"]))
    assert "added_later" in report["problem"]
    assert shop.state() == before


def test_an_older_release_is_taken_where_the_newest_is_too_new_for_torch(shop):
    shop.has_torch()
    shop.sells("peft", "0.8.0", requires=["torch"])
    shop.sells(
        "peft", "0.9.0", {"peft/__init__.py": "from torch.version import added_later\n"}, ["torch"]
    )
    assert shop.change("install", "peft")["ok"]
    assert shop.versions()["peft"] == "0.8.0"


def test_hold_writes_constraints_that_do_not_bind_torchmend_itself(shop, monkeypatch):
    shop.has_torch()
    shop.has("numpy", "2.0.0")
    shop.sells("numpy", "2.1.0")
    assert shop.change("fix", "--hold")["status"] == "changed"
    [constraints] = shop.prefix.glob("*constraints*")
    assert f"torch=={TORCH}" in constraints.read_text()
    monkeypatch.setenv("PIP_CONSTRAINT", constraints.as_uri())
    assert shop.change("install", "numpy==2.1.0")["ok"]


def test_a_plan_for_another_machine_needs_no_network(shop, capsys):
    wanted = "torch==2.8.0", "triton", "sageattention"
    assert main(["install", "--dry-run", "--json", *ELSEWHERE, *wanted]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["status"], report["verified"], shop.server.requests) == ("planned", False, [])
    torch, triton, sage = report["plan"]["install"]
    assert (torch["requirement"], triton["name"]) == ("torch==2.8.0+cu128", "triton-windows")
    assert sage["community"]


def test_exports(capsys):
    def export(form):
        assert main(["install", "--export", form, *ELSEWHERE, "torch==2.8.0", "sageattention"]) == 0
        return capsys.readouterr().out

    project = tomli.loads(export("pyproject"))
    assert project["project"]["dependencies"][0] == "torch==2.8.0+cu128"
    [index] = project["tool"]["uv"]["index"]
    assert project["tool"]["uv"]["sources"]["torch"] == {"index": index["name"]}
    assert export("requirements").splitlines()[-3:] == project["project"]["dependencies"]
    assert "\nsageattention==2.2.0\n" in export("constraints")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--dry-run", *ELSEWHERE],
        [*ELSEWHERE, "torch"],
        ["--dry-run", "--python-version", "three", "torch"],
        ["--dry-run", *ELSEWHERE, "--python", ".", "torch"],
        ["--dry-run", *ELSEWHERE, "torch=2"],
    ],
)
def test_bad_usage(arguments):
    assert main(["install", *arguments]) == 2
