"""The default models come at fixed revisions, and need no writable cache."""

import re
import tempfile

import huggingface_hub
import pytest

from phenomot import user_cache
from phenomot.vision.appearance import mobilenet


def test_a_read_only_model_cache_gives_the_same_network(tmp_path, monkeypatch):
    monkeypatch.setenv("PHENOMOT_CACHE", str(tmp_path / "writable"))
    if (expected := mobilenet.graph()) is None:
        pytest.skip("needs MobileNetV3's weights")
    weights, asked = mobilenet._fetch(), []

    def download(repository, file, revision, cache_dir=None):
        asked.append(revision)
        if cache_dir is None:
            raise PermissionError(13, "Read-only file system")
        return weights

    (tmp_path / "nowhere").touch()  # no folder can be made in a file, even by an administrator
    monkeypatch.setenv("PHENOMOT_CACHE", str(tmp_path / "nowhere/cache"))
    monkeypatch.setattr(mobilenet, "_fetch", mobilenet._fetch.__wrapped__)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert mobilenet.graph() == expected
    assert len(asked) == 2 and all(re.fullmatch("[0-9a-f]{40}", one) for one in asked)


def test_a_temporary_folder_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    usual = user_cache.temporary_folder.__wrapped__()
    assert user_cache.temporary_folder.__wrapped__() == usual
    usual.chmod(0o777)
    assert user_cache.temporary_folder.__wrapped__() != usual


def test_the_hub_serves_every_default_model_at_its_fixed_revision():
    pytest.importorskip("timm")
    from phenomot.vision.labelling import sam
    from phenomot.vision.training import network, reid

    pinned = {mobilenet.REPOSITORY: mobilenet._REVISION, sam.MODEL: sam._REVISION}
    pinned |= {
        f"timm/{name}": network._REVISIONS[name] for name in (network.BACKBONE, reid.BACKBONE)
    }
    for repository, revision in pinned.items():
        assert re.fullmatch("[0-9a-f]{40}", revision)
        url = huggingface_hub.hf_hub_url(repository, "model.safetensors", revision=revision)
        try:
            served = huggingface_hub.get_hf_file_metadata(url, timeout=20)
        except huggingface_hub.errors.RevisionNotFoundError:
            raise
        except Exception as error:
            pytest.skip(f"needs {repository} from the hub ({type(error).__name__})")
        assert served.commit_hash == revision
