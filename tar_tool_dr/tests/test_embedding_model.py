"""The optional embedding model. These tests download it, once."""

import shutil
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

FILES = "onnx/model_quantized.onnx", "tokenizer.json"
KINDS = {"banana": "fruit", "violin": "instrument", "sparrow": "bird", "tractor": "vehicle"}


@pytest.fixture(scope="module")
def model():
    return [Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", file)) for file in FILES][-1].parent


@pytest.fixture(autouse=True)
def shop(install):
    code = "".join(f'def weigh_{kind}():\n    """Weigh the {kind}."""\n' for kind in KINDS.values())
    # A word that stands nowhere would have dr say that nothing fits.
    code += f'class Stock:\n    """All that is sold.\n\n    {" ".join(KINDS)}\n    """\n'
    install("shop", "1.0", {"shop/__init__.py": code})


async def firsts(ask):
    """No word of these questions tells the functions apart."""
    results = [await ask(f"weigh the {thing}", package="shop") for thing in KINDS]
    return [result.data["results"][0]["name"] for result in results]


async def test_the_model_tells_apart_what_words_cannot(docs, model):
    async with docs() as ask:
        assert len(set(await firsts(ask))) == 1
    async with docs(dr={"embedding_model": model}) as ask:
        assert await firsts(ask) == [f"shop.weigh_{kind}" for kind in KINDS.values()]


async def test_odd_and_long_text_is_ranked(docs, model, install):
    code = 'def weigh():\n    """Weigh the \\ud800 果物 fruit."""\n'
    install("shop", "1.0", {"shop/__init__.py": code})
    async with docs(dr={"embedding_model": model}) as ask:
        result = await ask("weigh the fruit " + "? " * 480, package="shop")
    assert result.data["results"][0]["name"] == "shop.weigh"
    assert "Ranked without" not in result.text


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("content", [None, b"cut short"])
async def test_a_broken_model_is_named_and_words_still_answer(docs, model, tmp_path, file, content):
    folder = shutil.copytree(model, tmp_path / "model")
    (folder / file).unlink()
    if content:
        (folder / file).write_bytes(content)
    async with docs(dr={"embedding_model": folder}) as ask:
        result = await ask("weigh the fruit", package="shop")
        assert result.data["results"][0]["name"] == "shop.weigh_fruit"
        cause = "could not be loaded" if content else f"has no {file}"
        assert f"Ranked without `dr.embedding_model`: {folder} {cause}" in result.text
        shutil.copy(model / file, folder / file)
        assert "Ranked without" not in (await ask("weigh the fruit", package="shop")).text


async def test_a_missing_extra_is_named(docs, model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    async with docs(dr={"embedding_model": shutil.copytree(model, tmp_path / "model")}) as ask:
        result = await ask("weigh the fruit", package="shop")
    assert result.data["results"]
    assert "extra `embeddings`" in result.text


async def test_a_relative_folder_is_refused(docs):
    async with docs(dr={"embedding_model": "model"}) as ask:
        result = await ask("weigh the fruit", package="shop")
    assert result.status == "error"
    assert "whole path" in result.text
