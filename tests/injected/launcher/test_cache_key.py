"""Triton's cache key is the same whether or not a thread hashes the library."""

import hashlib
import os
import sys
import threading
from types import ModuleType

import pytest

from torchmend.injected.launcher import cache_key

SOURCE = """
import functools, hashlib

@functools.lru_cache()
def triton_key():
    digests = []
    for path in FILES:
        with open(path, "rb") as file:
            content = file.read()
        READ.append(content)
        digests.append(hashlib.sha256(content + SALT).hexdigest())
    return "-".join(digests)
"""
CONTENTS = [b"source", b"library", b""]
HOLDERS = ["triton.runtime.cache", "triton.runtime.autotuner", "torch._inductor.codecache"]


def key(salt=b""):
    return "-".join(hashlib.sha256(content + salt).hexdigest() for content in CONTENTS)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    files = [tmp_path / str(index) for index in range(3)]
    for index, file in enumerate(files):
        file.write_bytes(CONTENTS[index])
    for name in ["triton._C.libtriton", *HOLDERS]:
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    sys.modules["triton._C.libtriton"].__file__ = str(files[1])
    home = sys.modules[HOLDERS[0]]
    vars(home).update(FILES=files, READ=[], SALT=b"")
    exec(SOURCE, vars(home))
    for name in HOLDERS:
        sys.modules[name].triton_key = home.triton_key
    return home


def test_every_module_gets_the_same_key_and_none_reads_the_library(cache):
    cache_key.hash_ahead()
    cache_key.hash_ahead()
    assert {sys.modules[name].triton_key() for name in HOLDERS} == {key()}
    assert len(cache.READ) == 3
    assert b"library" not in cache.READ


def test_a_key_that_is_known_already_is_left_alone(cache):
    own = cache.triton_key
    own()
    cache_key.hash_ahead()
    assert cache.triton_key is own


def test_a_triton_that_hashes_differently_gets_its_own_key(cache):
    cache.SALT = b"fork"
    cache_key.hash_ahead()
    assert cache.triton_key() == key(b"fork")


@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [(cache_key.mmap, "mmap", OSError), (threading.Thread, "start", RuntimeError)],
)
def test_a_system_that_refuses_gets_the_same_key(cache, monkeypatch, owner, name, error):
    def refuse(*args, **options):
        raise error

    monkeypatch.setattr(owner, name, refuse)
    cache_key.hash_ahead()
    assert cache.triton_key() == key()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_the_hashing_does_not_wait_for_it(cache, monkeypatch):
    forked = threading.Event()
    monkeypatch.setattr(cache_key._Hasher, "run", lambda self: forked.wait())
    cache_key.hash_ahead()
    if not (child := os.fork()):
        try:
            os._exit(cache.triton_key() != key())
        finally:
            os._exit(2)
    forked.set()
    assert os.waitpid(child, 0)[1] == 0
