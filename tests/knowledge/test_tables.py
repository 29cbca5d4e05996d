"""The tables against each other."""

from importlib.resources import files
from itertools import pairwise

import pytest

from torchmend.knowledge import builds, cuda, gpus, releases, triton
from torchmend.knowledge.cuda_components import toolkit_release
from torchmend.knowledge.labels import BuildLabel, read_label
from torchmend.knowledge.publishers import known_wheels, publishers
from torchmend.knowledge.tables import table
from torchmend.model.versions import cuda_of_variant, series, variant_of_cuda

TABLES = [
    path.name[:-5]
    for path in files("torchmend.knowledge").joinpath("data").iterdir()
    if path.name.endswith(".toml")
]


@pytest.mark.parametrize("name", sorted(set(TABLES) - {"causes"}))
def test_every_row_has_a_source(name):
    for section, content in table(name).items():
        for row in content if isinstance(content, list) else ():
            assert not isinstance(row, dict) or row.get("source"), (section, row)


@pytest.mark.parametrize("release", releases.torch_releases(), ids=lambda release: release.version)
def test_each_torch_release_is_complete(release):
    default = variant_of_cuda(release.default_cuda)
    assert default in builds.variants_of(release.version, "windows")
    assert builds.variant_architectures(release.version, default).targets == release.architectures
    assert toolkit_release(release.default_cuda).components_on("linux")
    for variant in builds.variants_of(release.version, "linux"):
        assert builds.variant_architectures(release.version, variant)
        assert cuda.cuda_release(cuda_of_variant(variant)).linux_driver
    for name in ("torchvision", "torchaudio", "xformers"):
        assert releases.fitting_releases(name, release.version), name
    assert set(release.windows_pythons) <= set(release.pythons)


def test_each_series_of_triton_windows_is_described_and_has_a_torch():
    published = {series(release.version) for release in triton.triton_windows_releases()}
    assert published == {known.version for known in triton.all_triton_series()}
    assert published <= {release.triton_series[-1] for release in releases.torch_releases()}


def test_each_known_wheel_belongs_to_a_publisher_of_its_package():
    reached = {
        wheel.filename
        for row in table("sources")["package"]
        for platform in ("windows", "linux")
        for publisher in publishers(row["name"], platform)
        for wheel in known_wheels(publisher, row["name"])
    }
    for build in table("prebuilt")["build"]:
        words = {"py": build.get("pythons", [""]), **build.get("each", {})}
        last = build["file"].format_map({word: values[-1] for word, values in words.items()})
        assert last.rpartition("/")[2] in reached


def test_drivers_rise_with_cuda():
    known = [release for release in cuda.cuda_releases() if release.linux_driver]
    for platform in ("linux", "windows"):
        for older, newer in pairwise(known):
            assert cuda.driver_runs(older.version, older.driver_on(platform), platform)
            assert cuda.driver_matches(older.version, newer.driver_on(platform), platform)


@pytest.mark.parametrize(
    ("name", "sm"),
    [
        ("NVIDIA GeForce RTX 5090 D", 120),
        ("NVIDIA RTX PRO 6000 Blackwell Workstation Edition", 120),
        ("NVIDIA RTX 5000 Ada Generation", 89),
        ("NVIDIA RTX A5000", 86),
        ("Quadro RTX 5000", 75),
        ("rtx4070ti", 89),
        ("3090", 86),
        ("NVIDIA A100-SXM4-80GB", 80),
        ("NVIDIA A10G", 86),
        ("NVIDIA H100 80GB HBM3", 90),
        ("GeForce GTX 1660 SUPER", 75),
        ("Tesla P100-PCIE-16GB", 60),
        ("sm_120", 120),
        ("8.6", 86),
        ("AMD Radeon RX 7900 XTX", None),
        ("Intel Arc A770", None),
    ],
)
def test_gpu_names(name, sm):
    assert getattr(gpus.gpu_named(name), "sm", None) == sm


@pytest.mark.parametrize(
    ("local", "label"),
    [
        ("cu128torch2.7.1.post3", BuildLabel("2.7.1", cuda="12.8")),
        ("cu130torch2.10.0andhigher.post6", BuildLabel("2.10.0", True, "13.0")),
        ("cu12torch2.8cxx11abiFALSE", BuildLabel("2.8", cuda="12", cxx11_abi=False)),
        ("d20260328cu130torch2100", BuildLabel("2.10.0", cuda="13.0")),
        ("cu12.8torch2.9", BuildLabel("2.9", cuda="12.8")),
        ("pt26cu124", BuildLabel("2.6", cuda="12.4")),
        ("cu.12.8.torch.2.11", BuildLabel("2.11", cuda="12.8")),
        ("torch2110cu128", BuildLabel("2.11.0", cuda="12.8")),
        ("d20260117.cu132torch2.13.0cxx11abiTRUE", BuildLabel("2.13.0", False, "13.2", True)),
        ("20260318.cu128torch280cxx11abitrue.8afc61", BuildLabel("2.8.0", False, "12.8", True)),
        ("864913fpt2.5.0cpu", BuildLabel("2.5.0", backend="cpu")),
        ("torch211", BuildLabel()),
        ("git8f3a", BuildLabel()),
    ],
)
def test_build_labels(local, label):
    assert read_label(f"1.0+{local}") == label
