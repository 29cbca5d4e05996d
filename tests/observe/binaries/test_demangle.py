import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmend.observe.binaries.demangle import demangle


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN3c105ErrorC2ENS_14SourceLocationESs", "c10::Error::Error"),
        ("_ZN3c105ErrorD1Ev", "c10::Error::~Error"),
        ("_ZNK3c106SymIntltEl", "c10::SymInt::operator"),
        ("_ZNK2at10TensorBase8data_ptrIfEEPT_v", "at::TensorBase::data_ptr<...>"),
        ("_ZNK3c104Type3strB5cxx11Ev", "c10::Type::str"),
        ("_ZTVN5torch8autograd4NodeE", "vtable for torch::autograd::Node"),
        ("_ZSt28__throw_bad_array_new_lengthv", "std::__throw_bad_array_new_length"),
        ("_Z16THPVariable_WrapN2at10TensorBaseE", "THPVariable_Wrap"),
        ("?call@mul@_ops@at@@SA?AVTensor@3@AEBV43@0@Z", "at::_ops::mul::call"),
        ("??0Error@c10@@QEAA@XZ", "c10::Error::Error"),
        ("??1Error@c10@@UEAA@XZ", "c10::Error::~Error"),
        ("??$data_ptr@M@TensorBase@at@@QEBAPEAMXZ", "at::TensorBase::data_ptr<...>"),
        ("?cuda@impl@0c10@@YAXXZ", "c10::cuda::impl::cuda"),
    ],
)
def test_names(symbol, name):
    assert demangle(symbol) == name


@pytest.mark.parametrize("symbol", ["cudaMalloc", "#12", "_Z", "?", "??$f@VTensor@at@@@c10@@YAXXZ"])
def test_what_is_not_understood_is_kept(symbol):
    assert demangle(symbol) == symbol


@given(st.sampled_from(["_Z", "_ZN", "?", "??"]), st.text("0129@?$_CDEINSBtav", max_size=30))
def test_any_symbol_gives_text(prefix, rest):
    assert isinstance(demangle(prefix + rest), str)
