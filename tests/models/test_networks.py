import numpy as np
import pytest
import safetensors.numpy
import torch

from birdsurvey import storage
from birdsurvey.errors import UsageError
from birdsurvey.models.card import Architecture, Card
from birdsurvey.models.ccnn import Ccnn
from birdsurvey.models.dam import Dam
from birdsurvey.models.file import BUNDLED, ModelFile
from birdsurvey.models.networks import Networks, half_precision, normalised
from birdsurvey.synthetic.drawing import colony


def picture():
    return normalised(torch.from_numpy(colony(128, 128, 6)[0]).permute(2, 0, 1)[None])


def test_the_blend_lies_between_the_strong_and_the_weak_map():
    maps = Networks.load(ModelFile.load()).eval().dam(picture())
    assert (maps.density <= maps.strong.maximum(maps.weak) * 1.001 + 1e-9).all()
    assert (maps.density >= maps.strong.minimum(maps.weak) * 0.999 - 1e-9).all()
    assert not torch.allclose(maps.strong, maps.weak)


def test_a_closed_mask_empties_the_strong_map():
    dam = Dam(Architecture()).eval()
    torch.nn.init.constant_(dam.mask[-1].bias, -50)
    maps = dam(picture())
    assert maps.strong.sum() < 1e-9 < maps.weak.sum()


def test_ccnn_maps_a_patch_of_72_to_18_through_the_published_layers():
    ccnn = Ccnn(72, Architecture().ccnn_channels).eval()
    convs = [m for m in ccnn.modules() if isinstance(m, torch.nn.Conv2d)]
    layers = [(conv.kernel_size[0], conv.out_channels) for conv in convs]
    assert layers == [(7, 32), (7, 32), (5, 64), (1, 1000), (1, 400), (1, 1)]
    assert ccnn(torch.zeros(1, 3, 72, 72)).shape == (1, 1, 18, 18)


def test_folding_the_normalisation_changes_no_output():
    model = ModelFile.load()
    with torch.no_grad():
        plain = Networks.load(model).eval().dam(picture()).density
        frozen = Networks.load(model).frozen(model.card, torch.device("cpu"), torch.float32)
        folded = frozen.dam(picture())
    assert plain.sum() > 1
    assert torch.allclose(plain, folded.density, atol=1e-4)


@pytest.mark.parametrize(("has_bf16", "dtype"), [(False, None), (True, torch.bfloat16)])
def test_a_cpu_gets_half_precision_only_if_it_has_it(monkeypatch, has_bf16, dtype):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bf16)
    assert half_precision(torch.device("cpu")) is dtype


def test_the_bundled_model_is_at_most_15_mb():
    assert BUNDLED.stat().st_size <= 15e6


def test_a_model_file_keeps_its_card_and_weights(folder):
    card = Card(name="mine", architecture=Architecture(weak=False, patches_px=(144,)))
    networks, path = Networks(card.architecture), f"{folder}/mine.safetensors"
    storage.write(path, networks.pack(card).data)
    model = ModelFile.load(path)
    assert model.card == card
    for name, tensor in Networks.load(model).state_dict().items():
        assert torch.allclose(tensor, networks.state_dict()[name], atol=1e-3)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (lambda: BUNDLED.read_bytes()[:1_000_000], "not a whole birdsurvey model"),
        (lambda: b"", "not a whole birdsurvey model"),
        (lambda: safetensors.numpy.save({"a": np.zeros(1)}), "not a whole birdsurvey model"),
        (lambda: ModelFile.load().changed(format=99).data, "newer birdsurvey"),
    ],
)
def test_a_wrong_model_file_is_refused_with_its_cause(tmp_path, contents, message):
    (path := tmp_path / "model.safetensors").write_bytes(contents())
    with pytest.raises(UsageError, match=message):
        ModelFile.load(path)
