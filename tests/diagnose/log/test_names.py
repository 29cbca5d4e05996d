"""Names that came or went. The releases here were seen in the wheels, or by running them."""

import pytest

from tests.builders import snapshot
from tests.diagnose.log.logs import first, written_out
from tests.observe.imports.worlds import add, environment
from torchmend import check, explain
from torchmend.diagnose.log.engine import explain_text

SCRIPT = '  File "/srv/app/run.py", line 2, in <module>\n    main()\n'
CACHED_DOWNLOAD = "ImportError: cannot import name 'cached_download' from 'huggingface_hub'"
NO_PROFILE = (
    "TypeError: Accelerator.__init__() got an unexpected keyword argument 'dispatch_batches'"
)


def frame(path, source="...", function="<module>"):
    return f'  File "{{L}}/{path}", line 8, in {function}\n    {source}\n'


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        (CACHED_DOWNLOAD, "huggingface-hub<0.26"),
        (NO_PROFILE, "accelerate<1"),
        ("AttributeError: module 'PIL.Image' has no attribute 'ANTIALIAS'", "pillow<10"),
        ("AttributeError: module 'numpy' has no attribute 'float'.", "numpy<1.24"),
        ("AttributeError: `np.Inf` was removed in the NumPy 2.0 release.", "numpy<2"),
        ("AttributeError: module 'torch.library' has no attribute 'custom_op'", "torch>=2.4"),
        ("ModuleNotFoundError: No module named 'pkg_resources'", "setuptools<82"),
        ("ModuleNotFoundError: No module named 'moviepy.editor'", "moviepy<2"),
        ("AttributeError: 'FreeTypeFont' object has no attribute 'getsize'", "pillow<10"),
        (
            "TranscriptionOptions.__new__() got an unexpected keyword argument 'hotwords'",
            "faster-whisper>=1.0.2",
        ),
        ("ImportError: cannot import name 'FluxPipeline' from 'diffusers'", "diffusers>=0.30"),
        (
            "ValueError: The checkpoint you are trying to load has model type `qwen3` but "
            "Transformers does not recognize this architecture.",
            "transformers>=4.51",
        ),
        (
            "TypeError: SFTConfig.__init__() got an unexpected keyword argument "
            "'evaluation_strategy'",
            "transformers<4.51",
        ),
    ],
)
@pytest.mark.parametrize("frames", ["", SCRIPT])
def test_the_answer_holds_the_range(frames, message, wanted):
    finding = first(frames + message)
    assert (finding.code, finding.fix.install) == ("package-api-mismatch", (wanted,))


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        (
            "ImportError: tokenizers>=0.21,<0.22 is required for a normal functioning of this "
            "module, but found tokenizers==0.22.1.",
            ["tokenizers>=0.21,<0.22"],
        ),
        ("ImportError: Using the `Trainer` requires `accelerate>=0.26.0`", ["accelerate>=0.26.0"]),
        ("ImportError: Numba needs NumPy 2.1 or less. Got NumPy 2.2.", ["numpy<2.2"]),
        ("ValueError: we now require users to upgrade torch to at least v2.6", ["torch>=2.6"]),
        ("ImportError: evil>=1 is required for a normal functioning of this module, but found", []),
        ("ERROR: torch==2.6.0 and x: these package versions have conflicting dependencies.", []),
    ],
)
def test_a_demanded_range_is_the_fix_if_its_package_is_known(message, wanted):
    assert list(first(message).fix.install) == wanted


def test_what_transformers_words_in_other_ways():
    table = frame("transformers/models/auto/configuration_auto.py", function="__getitem__")
    assert first(table + "KeyError: 'qwen2'").fix.install == ("transformers>=4.37",)
    assert first(SCRIPT + "KeyError: 'qwen2'").code == "not-environment"
    refused = "TypeError: MyTrainer.compute_loss() got an unexpected keyword argument "
    finding = first(frame("transformers/trainer.py") + refused + "'num_items_in_batch'")
    assert finding.fix.install == ("transformers<4.46",)


def test_it_says_when_the_name_came_and_gives_a_command_for_the_logs_python():
    finding = first(
        frame("peft/utils/loftq_utils.py")
        + "ImportError: cannot import name 'clear_device_cache' from 'accelerate.utils.memory'"
    )
    assert finding.title == "`clear_device_cache` came in accelerate 0.32.0"
    assert finding.fix.commands == ("/home/u/venv/bin/python -m pip install 'accelerate>=0.32'",)


def test_it_names_the_release_of_the_importer_that_does_without():
    fix = first(frame("diffusers/utils/dynamic_modules_utils.py") + CACHED_DOWNLOAD).fix
    assert "diffusers to 0.29.0 or later" in fix.steps[0]


def test_torch_is_not_taken_back_and_the_new_place_of_the_name_is_given():
    source = "from torchvision.transforms.functional_tensor import rgb_to_grayscale"
    fix = first(
        frame("basicsr/data/degradations.py", source)
        + "ModuleNotFoundError: No module named 'torchvision.transforms.functional_tensor'"
    ).fix
    assert [command.split()[:2] for command in fix.commands] == [["torchmend", "fix"]]
    assert fix.steps[-1].endswith("from torchvision.transforms.functional import rgb_to_grayscale")


def test_a_release_without_a_wheel_for_that_python_gets_no_pip_command():
    log = "Python version: 3.12.3\nAttributeError: module 'numpy' has no attribute 'float'."
    assert not any("pip" in command for command in first(log).fix.commands)


def test_what_a_package_newly_expects_of_a_models_own_class():
    finding = first(
        frame("transformers/modeling_utils.py", function="from_pretrained")
        + frame("torch/nn/modules/module.py", "raise AttributeError(", "__getattr__")
        + "AttributeError: 'MatteModel' object has no attribute 'all_tied_weights_keys'"
    )
    assert finding.fix.install == ("transformers<5",)


@pytest.mark.parametrize(
    ("message", "meant"),
    [
        ("ImportError: cannot import name 'AutoTokenzier' from 'transformers'", "AutoTokenizer"),
        ("AttributeError: module 'numpy' has no attribute 'linspce'", "linspace"),
        ("ModuleNotFoundError: No module named 'torch.nn.functionnal'", "functional"),
        ("ModuleNotFoundError: No module named 'tranformers'", "transformers"),
        ("TypeError: hf_hub_download() got an unexpected keyword argument 'filname'", "filename"),
        ("AttributeError: 'Accelerator' object has no attribute 'backwrad'", "backward"),
        ("AttributeError: module 'os' has no attribute 'pth'. Did you mean: 'path'?", "path"),
    ],
)
def test_a_misspelling_is_not_blamed_on_the_environment(message, meant):
    (finding,) = explain(SCRIPT + message).findings
    assert (finding.code, finding.fix.summary) == ("not-environment", f"Write {meant}")


def test_a_class_named_after_a_librarys_class_is_taken_to_derive_from_it():
    refusal = "TypeError: {}.forward() got an unexpected keyword argument 'cache_position'"
    [wanted] = first(refusal.format("LlavaLlamaForCausalLM")).fix.install
    assert wanted == "transformers>=4.28,<4.38"
    assert first(refusal.format("MyLlamaModel")).fix.install == ()


def test_a_folder_named_entrypoints_is_no_entry_point_of_a_dll():
    log = frame("vllm/entrypoints/llm.py", "torch.load(file)", "run") + "KeyError: 'x'"
    assert first(log).code == "not-environment"


@pytest.mark.parametrize(
    "message",
    [
        "ImportError: cannot import name 'Qwen9ForCausalLM' from 'transformers'",
        "AttributeError: module 'tensorflow' has no attribute 'contrib'",
    ],
)
def test_a_name_that_the_history_does_not_know_is_undecided(message):
    diagnosis = explain(SCRIPT + message)
    assert diagnosis.ok
    assert diagnosis.findings[0].fix.install == ()
    assert diagnosis.unchecked[0].why.startswith("undecided")


@pytest.mark.parametrize("module", ["scripts", "training", "utils"])
def test_a_folder_that_a_wheel_holds_by_mistake_leads_to_no_package(module):
    assert first(f"{SCRIPT}ModuleNotFoundError: No module named '{module}'").fix.install == ()


def test_no_range_is_given_where_the_installed_release_has_the_name():
    listed = snapshot("huggingface-hub==0.25.2")
    assert explain_text(CACHED_DOWNLOAD, listed).findings[0].fix.install == ()


def test_a_users_own_file_of_the_same_name_is_no_release():
    log = f"{CACHED_DOWNLOAD} (/srv/app/huggingface_hub.py)"
    assert first(log).code == "module-shadowed"


@pytest.mark.parametrize("has_it", [False, True])
def test_an_environment_is_asked_about_that_very_name(tmp_path, has_it):
    env = environment(tmp_path)
    source = f"class Accelerator:\n    def __init__(self, {'dispatch_batches' * has_it}): pass"
    add(env, "accelerate", source, "0.34.2" if has_it else "1.2.0")
    diagnosis = explain(written_out(frame("trainer/loop.py") + NO_PROFILE), python=env.python)
    doubts = [each.why for each in diagnosis.unchecked if "mended since" in each.why]
    assert (diagnosis.findings[0].confidence == "proven", bool(doubts)) == (not has_it, has_it)


@pytest.mark.parametrize(
    ("others_want", "wanted"),
    [("accelerate", "accelerate>=0.32"), ("accelerate<0.31", "tuner<1.0")],
)
def test_check_goes_to_the_release_with_the_name_if_the_others_let_it(
    tmp_path, others_want, wanted
):
    env = environment(tmp_path)
    files = {f"accelerate/{path}.py": "" for path in ("__init__", "utils/__init__", "utils/memory")}
    add(env, "accelerate", files, "0.30.1")
    add(env, "tuner", "from accelerate.utils.memory import clear_device_cache")
    add(env, "other", "", requires=[others_want])
    found = [each for each in check(env.python).errors if each.code == "package-api-mismatch"]
    assert [finding.fix.install for finding in found] == [(wanted,)]


def test_a_call_with_one_more_argument_gives_the_releases_that_take_it():
    # transformers 4.56 dropped the parameter `device`.
    message = "TypeError: GenerationMixin._prepare_cache_for_generation() takes 6 positional "
    assert first(f"{message}arguments but 7 were given").fix.install[0].endswith("<4.56")
    assert first(f"{message}arguments but 19 were given").fix.install == ()


@pytest.mark.parametrize(
    ("log", "wanted"),
    [
        (
            '  File "/ui/custom_nodes/flux/nodes.py", line 2, in <module>\n'
            "    from diffusers import (\nImportError: cannot import name 'FluxPipeline'",
            "diffusers>=0.30",
        ),
        (NO_PROFILE.replace("argument ", "argument\n"), "accelerate<1"),
        ("'torch.nn' has no attribute 'RMSNorm'", "torch>=2.4"),
        ("cannot import name 'compare_ssim' from 'skimage.measure'", "scikit-image<0.18"),
    ],
)
def test_a_cut_or_wrapped_message_and_a_name_from_before_2022_give_a_range(log, wanted):
    assert first(log).fix.install == (wanted,)


def test_mixed_versions_are_thought_of_only_where_the_log_does_not_show_who_asks():
    bare, framed = (first(log).fix.steps for log in (CACHED_DOWNLOAD, SCRIPT + CACHED_DOWNLOAD))
    assert any("reinstall huggingface-hub" in step for step in bare)
    assert not any("reinstall" in step for step in framed)


def test_the_version_that_is_refused_is_not_the_one_to_install():
    refusal = "ValueError: Gemma is not supported yet in `transformers==4.57.6`. Please update it."
    assert first(refusal).fix.install == ()


def test_a_class_that_one_library_has_names_that_library():
    finding = first("AttributeError: 'FasterWhisperPipeline' object has no attribute 'progress'")
    assert (finding.packages, finding.fix.install) == (("whisperx",), ())
    assert first("AttributeError: 'Module' object has no attribute 'progress'").packages == ()


@pytest.mark.parametrize(
    ("module", "advice"),
    [
        ("pytorch3d", "facebookresearch/pytorch3d"),
        ("clip", "openai/CLIP"),
        ("cupy", "cupy-cuda12x"),
    ],
)
def test_a_module_that_pip_supplies_wrongly_gets_its_recipe(module, advice):
    fix = first(f"{SCRIPT}ModuleNotFoundError: No module named '{module}'").fix
    assert advice in fix.summary
    assert fix.install == ()
