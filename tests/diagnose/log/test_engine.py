import json
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies

from tests.builders import snapshot
from tests.diagnose.log.logs import codes, examples, first, written_out
from tools.score_explain import is_exact, is_right
from torchmend.commands.explain import explain
from torchmend.diagnose.log.engine import explain_text, is_recognised
from torchmend.model.serialize import to_data

TRITON_KEY = "ImportError: cannot import name 'triton_key' from 'triton.compiler.compiler'"
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
FUSED = r"""
  File "{W}\sageattention\quant.py", line 20, in <module>
ImportError: DLL load failed while importing _fused: The specified module could not be found.
"""
BUILD = """
$env:MAX_JOBS = "24"
W0101 10:00:00.100000 5 cpp_extension.py:630] we could not find ninja.. Falling back
building 'sageattention._fused' extension
nvcc -c fused.cu -gencode arch=compute_120a,code=sm_120a
nvcc fatal   : Cannot find compiler 'cl.exe' in PATH
Getting requirements to build editable ... error
ModuleNotFoundError: No module named 'torch'
"""


def test_the_chain_of_packages_spans_linked_tracebacks():
    finding = first(r"""
        Traceback (most recent call last):
          File "{W}\diffusers\models\attention.py", line 7, in <module>
          File "<frozen importlib._bootstrap>", line 690, in _load_unlocked
          File "{W}\sageattention\core.py", line 2, in <module>
          File "{W}\triton\backends\compiler.py", line 2, in <module>
        ImportError: DLL load failed while importing libtriton: initialization routine failed.

        The above exception was the direct cause of the following exception:

        Traceback (most recent call last):
          File "{W}\unsloth\loader.py", line 9, in load
        RuntimeError: Failed to import diffusers.models because of the following error
    """)
    assert (finding.code, finding.confidence) == ("vc-runtime-old", "likely")
    assert "Reached through unsloth -> diffusers -> sageattention -> triton" in finding.evidence


def test_independent_failures_are_both_errors():
    errors = explain(BUILD).errors
    assert [error.code for error in errors] == ["cxx-compiler-missing", "build-isolation"]


def test_a_build_log_gets_remarks():
    remarks = " ".join(explain(BUILD).findings[-1].evidence)
    for expected in ("prebuilt wheel", "ninja", "MAX_JOBS=24", "12.0"):
        assert expected in remarks


@pytest.mark.parametrize(("gpu", "wrong"), [("RTX 4090", True), ("RTX 5090", False), (None, False)])
def test_a_build_target_is_wrong_only_for_another_gpu(gpu, wrong):
    assert ("gpu-unsupported-by-package" in codes(BUILD, gpu=gpu)) == wrong


def test_an_ambiguous_message_lists_its_rivals_and_what_decides():
    main, *rivals = explain("RuntimeError: CUDA error: device kernel image is invalid").findings
    assert (main.code, main.confidence) == ("driver-too-old", "likely")
    assert "torchmend cache" in main.evidence[-1]
    assert (rivals[0].code, rivals[0].confidence) == ("cache-stale", "possible")


def test_a_decisive_message_removes_the_rivals():
    assert codes(dict(examples())["torch-says-unsupported"]) == ["gpu-unsupported-by-torch"]


def test_what_the_program_survived_comes_after_what_ended_it():
    diagnosis = explain(f"""
        ModuleNotFoundError: No module named 'triton'
        Cannot import custom_nodes/Fast module for custom nodes
        got prompt
        {OUT_OF_MEMORY}
    """)
    assert [finding.code for finding in diagnosis.findings] == ["not-environment", "triton-missing"]
    assert [error.breaks for error in diagnosis.errors] == ["Fast"]


def test_a_harmless_warning_is_the_result_only_if_it_is_all_that_was_asked():
    warning = "A matching Triton is not available, some optimizations will not be enabled.\n"
    assert is_recognised(explain(warning))
    diagnosis = explain(warning + "preparing the next batch\n" * 8)
    assert diagnosis.ok
    assert not is_recognised(diagnosis)


def test_a_known_warning_does_not_explain_an_unknown_failure():
    diagnosis = explain(
        written_out("""
        WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions.
        Loading weights
        Traceback (most recent call last):
          File "{L}/demo/run.py", line 3, in go
            frobnicate()
        demo.FrobError: the frobnicator is jammed
    """)
    )
    assert diagnosis.ok
    assert not is_recognised(diagnosis)
    assert "raised in demo" in diagnosis.unchecked[0].why
    assert "the frobnicator is jammed" in diagnosis.unchecked[0].why


def test_an_unknown_build_failure_quotes_the_first_compiler_error():
    diagnosis = explain("a.cu(3): error: no such widget\nb.cu(9): error: later\nRuntimeError: x")
    assert "nvcc is not known: a.cu(3): error: no such widget" in diagnosis.unchecked[0].why


@pytest.mark.parametrize(
    "frame",
    [
        "File ~/venv/lib/python3.11/site-packages/torch/cuda/__init__.py:319, in _lazy_init()\n"
        "    315 if not hasattr(torch._C, '_cuda_getDeviceCount'):\n"
        '    316     raise AssertionError("Torch not compiled with CUDA enabled")\n'
        "--> 319 torch._C._cuda_init()\n",
        '│   316 │   raise AssertionError("Torch not compiled with CUDA enabled") │\n'
        "│ ❱ 319 │   torch._C._cuda_init() │\n",
    ],
)
def test_code_shown_around_a_frame_was_not_raised(frame):
    assert codes(frame + "RuntimeError: Found no NVIDIA driver on your system.") == [
        "driver-missing"
    ]


def test_a_cpu_build_is_not_blamed_for_an_ordinary_bug():
    report = (
        "PyTorch version: 2.6.0+cpu\nCUDA used to build PyTorch: None\nIs CUDA available: False"
    )
    assert codes(f"IndexError: list index out of range\n{report}")[0] == "not-environment"


def test_a_launchers_standing_advice_is_ignored():
    advice = (
        "If you see this and ComfyUI did not start try updating your Nvidia Drivers to the latest. "
        "If you get a c10.dll error you need to install vc redist"
    )
    assert codes(f"{OUT_OF_MEMORY}\n{advice}") == ["not-environment"]


@pytest.mark.parametrize(
    "log",
    [
        "Epoch 3: loss 0.41, lr 1e-4\nSaved checkpoint to out/3\n",
        "pytorch version: 2.8.0+cu128\nDevice: cuda:0 NVIDIA GeForce RTX 4090 : cudaMallocAsync",
        "Building wheel for demo ... done\nSuccessfully installed demo-1.0 triton-3.2.0",
        "W dso_loader.cc:64] Could not load dynamic library 'libnvinfer.so.7'; dlerror: "
        "libnvinfer.so.7: cannot open shared object file",
        "HTTP error 803 from the proxy",
    ],
)
def test_a_log_without_a_failure_gets_no_cause(log):
    diagnosis = explain(log)
    assert diagnosis.findings == ()
    assert not is_recognised(diagnosis)


def test_a_message_wrapped_inside_a_word_is_found():
    assert codes("AssertionError: Torch not comp\niled with CUDA enabled") == ["torch-cpu-build"]


def test_a_log_on_one_line_keeps_its_frames():
    assert first(" ".join(FUSED.split("\n"))).packages[0] == "sageattention"


def test_a_banner_gives_the_exact_version_and_the_logs_own_python():
    finding = first(f"pytorch version: 2.8.0+cu128\n{TRITON_KEY} ({{W}}\\triton\\compiler.py)")
    assert finding.fix.install == ("triton-windows>=3.4,<3.5",)
    assert finding.fix.commands[0].startswith(r"C:\app\python_embeded\python.exe")


def test_a_web_uis_launcher_names_its_python():
    log = "venv \"D:\\sd\\venv\\Scripts\\Python.exe\"\nModuleNotFoundError: No module named 'scipy'"
    assert first(log).fix.commands == (r"D:\sd\venv\Scripts\Python.exe -m pip install scipy",)


def test_the_kept_reports_are_answered_no_worse_than_before():
    files = Path(__file__).parents[3].glob("benchmarks/*reports.jsonl")
    lines = [line for file in files for line in file.read_bytes().splitlines()]
    answers = [(case, explain(case["log"])) for case in map(json.loads, lines)]
    assert sum(is_right(case, answer, 1) for case, answer in answers) >= 193
    assert sum(is_exact(case, answer) for case, answer in answers) >= 181


def test_the_range_that_pip_complained_of_cures_a_name_beyond_the_history():
    complaint = "vllm 0.5.4 requires guide<0.1,>=0.0.43, but you have guide 0.0.6 which is old.\n"
    error = "ImportError: cannot import name 'grammars' from 'guide' ({L}/guide/__init__.py)"
    assert first(complaint + error).fix.install == ("guide<0.1,>=0.0.43",)
    assert first(complaint.replace("guide", "other") + error).fix.install == ()


def test_an_embedded_report_gives_the_exact_version():
    finding = first("""
        RuntimeError: operator torchvision::nms does not exist
        PyTorch version: 2.6.0+cu124
        Is debug build: False
        OS: Ubuntu 22.04.4 LTS (x86_64)
        Versions of relevant libraries:
        [pip3] torch==2.6.0
        [pip3] torchvision==0.20.1
    """)
    assert finding.fix.install == ("torchvision==0.21.0",)


def test_without_the_version_of_torch_no_bare_pip_install_is_advised():
    assert [command.split()[0] for command in first(FUSED).fix.commands] == ["torchmend"]


def test_a_name_from_the_log_is_never_advised_for_installing():
    fix = first("RuntimeError: operator evilpackage::run does not exist").fix
    assert (fix.goals, fix.commands) == ((), ())


def test_the_rules_decide_between_rivals():
    log = "RuntimeError: Cannot find a working triton installation."
    assert codes(log)[0] == "triton-missing"
    environment = snapshot("torch==2.6.0+cu124", "triton-windows==3.5.1.post22", platform="windows")
    (finding,) = explain_text(log, environment).findings
    assert finding.code == "triton-torch-mismatch"
    assert finding.fix.install == ("triton-windows>=3.2,<3.3",)
    assert finding.evidence[0] == log


def test_an_environments_fault_is_not_blamed_for_an_ordinary_bug():
    environment = snapshot("torch==2.6.0+cu124", "triton-windows==3.5.1.post22", platform="windows")
    assert explain_text(OUT_OF_MEMORY, environment).ok


@pytest.mark.parametrize(
    ("context", "advice"),
    [("docker run demo", "--gpus all"), ("GPU: AMD Radeon RX 7900", "ROCm"), ("WSL2", "Windows")],
)
def test_driver_advice_depends_on_the_place(context, advice):
    fix = first(f"{context}\nRuntimeError: Found no NVIDIA driver on your system.").fix
    assert advice in " ".join((fix.summary, *fix.steps))


@pytest.mark.parametrize(
    "secret",
    [
        "https://me:hunter2hunter2@example.org/simple",
        "{'PATH': '/bin', 'MY_SETTING': 'hunter2hunter2'}",
        "HF_TOKEN=hunter2hunter2",
        "hf_hunter2hunter2hunter2",
    ],
)
def test_secrets_are_not_quoted(secret):
    for log in (f"{TRITON_KEY} {secret}", f"WeirdError: {secret}"):
        assert "hunter2" not in str(to_data(explain(log)))


_PIECES = [line for _, text in examples() for line in text.split("\n")]


@settings(max_examples=60)
@given(
    strategies.lists(
        strategies.sampled_from(_PIECES) | strategies.text("a:\\(\x1b\x00\u0130é\ud800 "),
        max_size=12,
    )
)
def test_any_mixture_of_lines_gets_an_answer_without_control_codes(lines):
    diagnosis = explain("\n".join(lines))
    assert diagnosis.findings or not is_recognised(diagnosis)
    texts = [text for finding in diagnosis.findings for text in (finding.title, *finding.evidence)]
    assert not any(ord(letter) < 32 for text in texts for letter in text)


ORDINARY_FAILURES = [
    "KeyError: 'label'",
    "RuntimeError: no images in the folder",
    "ValueError: the batch is empty",
    "RuntimeError: mat1 and mat2 shapes cannot be multiplied (4x8 and 16x2)",
    "FileNotFoundError: [Errno 2] No such file or directory: 'data/train.csv'",
]
HARMLESS_LINES = [
    "pytorch version: 2.6.0+cpu\nDevice: cpu",
    "CUDA is not available, using CPU",
    "No GPU found. Running on CPU.",
    "UserWarning: User provided device_type of 'cuda', but CUDA is not available. Disabling",
    "UserWarning: Can't initialize NVML",
    "GPU available: False, used: False",
    "Could not import triton",
    "Triton is not installed, some kernels are off",
    "Warning: No module named 'flash_attn'",
    "No module named 'sageattention'",
    "Could not find cuda drivers on your machine, GPU will not be used.",
    "WARNING: You need pytorch with cu130 or higher to use optimized CUDA operations.",
    "[notice] To update, run: pip install --upgrade pip",
    "UserWarning: 1Torch was not compiled with flash attention.",
    "ERROR: Ignored the following versions that require a different python version: 1.21.2",
    "NCCL INFO NET/Plugin: libnccl-net.so: cannot open shared object file: No such file",
    "Found comfy_kitchen backend triton: {'reason': No module named 'triton', 'capabilities': []}",
    "Please update your torch to 2.4 for faster loading",
]


@pytest.mark.parametrize("line", HARMLESS_LINES)
def test_a_remark_before_an_ordinary_failure_is_not_blamed_for_it(line):
    frames = 'Traceback (most recent call last):\n  File "/srv/app/train.py", line 9, in main'
    for failure in ORDINARY_FAILURES:
        diagnosis = explain(f"{line}\nEpoch 1\n{frames}\n    step()\n{failure}")
        assert (diagnosis.findings[0].code, diagnosis.errors) == ("not-environment", ()), failure


def test_utf_16_that_a_console_spaced_out_is_read():
    message = "LoadLibrary failed with error 126 when trying to load onnxruntime_providers_cuda.dll"
    assert codes(" ".join(message))[0] == "cuda-library-missing"


@pytest.mark.parametrize(
    "notice",
    [
        "The folder out/images does not exist, and is made now",
        "Model not found in the cache, downloading it",
        "WARNING: read timed out, trying again",
    ],
)
def test_a_notice_does_not_excuse_an_unknown_exception(notice):
    raised = '  File "{L}/kit/loader.py", line 3, in load\nOSError: the quux is stuck'
    diagnosis = explain(written_out(f"{notice}\nTraceback (most recent call last):\n{raised}"))
    assert not is_recognised(diagnosis)


@pytest.mark.parametrize(
    ("log", "wanted"),
    [
        ("decord is not installed, please install decord to read videos", ("decord",)),
        ("WARNING: decord is not installed, please install decord to read videos", None),
        ("evil-kit is not installed, please install evil-kit to read videos", None),
    ],
)
def test_a_bare_request_for_a_package_counts_if_it_is_known_and_no_warning(log, wanted):
    assert [finding.fix.install for finding in explain(log).findings] == [wanted] * bool(wanted)


def test_a_folder_named_packages_is_no_site_packages():
    place = r"D:\Matrix\Packages\ComfyUI\comfy\utils.py"
    log = f"ImportError: cannot import name 'tiled' from 'comfy.utils' ({place})"
    assert first(log).code == "app-version-mismatch"


@pytest.mark.parametrize(
    ("place", "code"),
    [
        ("/ui/custom_nodes/other/util.py", "module-shadowed"),
        ("/ui/custom_nodes/depth/util.py", "app-version-mismatch"),
    ],
)
def test_a_plugin_is_given_the_file_of_another_or_its_own(place, code):
    asking = '  File "/ui/custom_nodes/depth/net.py", line 2, in <module>\n    from util import f\n'
    assert first(f"{asking}ImportError: cannot import name 'f' from 'util' ({place})").code == code


@pytest.mark.parametrize(
    ("file", "code"), [("tool/run.py", "broken-install"), ("models/net.pth", "not-environment")]
)
def test_a_plugin_lacks_a_source_file_or_a_model(file, code):
    absent = f"No such file or directory: '/ui/custom_nodes/upscale/{file}'"
    assert first(f"FileNotFoundError: [Errno 2] {absent}").code == code


@pytest.mark.parametrize(
    ("binary", "package"),
    [
        ("flash_attn_2_cuda.cpython-311-x86_64-linux-gnu.so", "flash-attn"),
        ("/work/sam2/_C.so", "sam2"),
    ],
)
def test_a_compiled_module_outside_site_packages_names_its_package(binary, package):
    finding = first(f"ImportError: {binary}: undefined symbol: _ZN3c104cuda9SetDeviceEi")
    assert finding.packages[0] == package
