"""Each graph gives what its torch model gives, and builds in TensorRT. The weights are the real, pretrained ones."""

import itertools
from pathlib import Path

import cv2
import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import load_file
from segment_anything import SamPredictor
from support import build_in_tensorrt, iou, shortened
from transformers import CLIPTextConfig, CLIPTextModelWithProjection, PreTrainedTokenizerFast, SamModel

from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.half import read_graph
from ocr_rt.engines.select import open_backend
from ocr_rt.engines.tensorrt import TensorRtBackend
from ocr_rt.engines.torch_graph import TorchGraph
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import PlanError, SetupError, WeightsError
from ocr_rt.export.liv_check import liv_check
from ocr_rt.export.models import dino, sam
from ocr_rt.export.models.action_scale import ActionForm
from ocr_rt.export.models.describer import CLIP_REPOSITORY, find_describer, load_describer, normalisation
from ocr_rt.export.models.policy import PolicyNetwork
from ocr_rt.export.models.student import Student, StudentGraph, scores_of
from ocr_rt.export.models.text import encode_text
from ocr_rt.export.models.weights import download
from ocr_rt.export.onnx_export import to_onnx
from ocr_rt.export.pretrained_graphs import describer_graph
from ocr_rt.export.quantise import quantise
from ocr_rt.export.training.fit import export_policy
from ocr_rt.perception.image import IMAGENET, Image, resize_input
from ocr_rt.perception.sam import Sam
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan, read_plan
from ocr_rt.storage.cache import cache_folder

pytestmark = pytest.mark.usefixtures("_no_gradients")
LARGE_GRAPHS = "describer", "dino", "sam_encoder"


@pytest.fixture
def _no_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def rgb(recording):
    return next(open_source(recording).first.read([0]))


def evaluate(files, graph, **inputs):
    engine = open_backend("openvino").load(files, graph)
    for name, values in inputs.items():
        engine.inputs[name].upload(np.asarray(values))
    engine.run()
    return {name: buffer.download() for name, buffer in engine.outputs.items()}


def assert_matches(actual, expected, tolerance=1e-4):
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


def test_the_describer_is_timms_clip(demo_plan, rgb):
    images = torch.from_numpy(resize_input(rgb, 224, 224)) * torch.tensor([1, 0.5, 0])[:, None, None, None]
    model = timm.create_model("resnet50_clip", checkpoint_path=download("timm/resnet50_clip.openai")).eval()
    assert_matches(evaluate(read_plan(demo_plan).files, "describer", images=images)["vectors"], model(images))


@pytest.mark.parametrize("prefix", ["module.model.", "model."])
def test_a_checkpoint_of_livs_layout_loads(tmp_path, prefix):
    """OpenAI's own tensors under LIV's names. LIV's weights themselves have never been loaded."""
    openai = load_file(download("timm/resnet50_clip.openai", "open_clip_model.safetensors"))
    torch.save(
        {"liv": {prefix + name: value for name, value in openai.items()}, "global_step": 7},
        tmp_path / "model.pt",
    )
    liv, clip = load_describer(tmp_path / "model.pt"), load_describer(download("timm/resnet50_clip.openai"))
    images = torch.randn(1, 3, 224, 224)
    assert not liv.training
    assert_matches(liv(images).numpy(), clip(images))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("load", [load_describer, sam.load_sam])
def test_a_foreign_checkpoint_is_refused_and_runs_no_code(tmp_path, load):
    for content in {"liv": Trap(tmp_path / "ran")}, {"vip": {"module.convnet.weight": torch.ones(1)}}, [1]:
        torch.save(content, tmp_path / "model.pt")
        with pytest.raises(WeightsError):
            load(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_dino_is_transformers_dinov2(detect_plan, rgb):
    image = torch.from_numpy(resize_input(rgb, 24 * 14, 32 * 14))
    model = dino.load_dino(dino.find_dino())
    model.set_attn_implementation("eager")
    expected = model(image, output_attentions=True)
    outputs = evaluate(read_plan(detect_plan).files, "dino", image=image)
    features = torch.nn.functional.normalize(expected.last_hidden_state[0, 1:], dim=1)
    attention = expected.attentions[-1][0, :, 0, 1:]
    assert_matches(outputs["features"], features.reshape(24, 32, -1))
    assert_matches(outputs["attention"], (attention / attention.mean(1, keepdim=True)).mean(0).reshape(24, 32), 1e-3)


@pytest.mark.long
def test_sams_encoder_is_its_torch_model(detect_plan, rgb):
    files, model = read_plan(detect_plan).files, sam.load_sam(sam.find_sam("vit-b"))
    image = torch.from_numpy(resize_input(rgb, 42 * 16, 56 * 16))
    embedding = sam.SamEncoder(model, 42, 56)(image)
    assert_matches(evaluate(files, "sam_encoder", image=image)["embedding"], embedding, 3e-3)  # its weights are halved


def test_a_block_of_each_kind_of_sams_encoder_is_its_torch_model_and_builds_in_tensorrt(rgb):
    model, image = sam.load_sam(sam.find_sam("vit-b")), torch.from_numpy(resize_input(rgb, 14 * 16, 28 * 16))
    model.image_encoder.blocks = model.image_encoder.blocks[1:3]  # one in windows, and one global
    encoder = sam.SamEncoder(model, 14, 28)
    onnx = to_onnx(encoder, {"image": image}, ["embedding"], half_weights=True)
    embedding = evaluate({graph_file("sam_encoder"): onnx}, "sam_encoder", image=image)["embedding"]
    assert_matches(embedding, encoder(image), 3e-3)
    assert len(build_in_tensorrt(onnx, "sam_encoder", "fp16")) > len(onnx) / 8


def test_sams_decoder_is_its_torch_model(detect_plan):
    files, model = read_plan(detect_plan).files, sam.load_sam(sam.find_sam("vit-b"))
    embedding = 0.15 * torch.randn(1, 256, 42, 56)
    points, kinds = 600 * torch.rand(4, 2, 2), torch.tensor([[1, -1], [2, 3]] * 2)
    logits, quality = sam.SamDecoder(model, 42, 56)(embedding, points, kinds)
    outputs = evaluate(files, "sam_decoder", embedding=embedding, points=points, kinds=kinds)
    assert_matches(outputs["logits"], logits)
    assert_matches(outputs["quality"], quality)


@pytest.mark.long
def test_metas_checkpoint_loads_and_our_masks_are_stock_sams(detect_plan, rgb, objects, tmp_path):
    checkpoint = sam.find_sam("vit-b")
    torch.save(sam.load_sam(checkpoint).state_dict(), tmp_path / "sam_vit_b.pth")
    stock = SamPredictor(sam.load_sam(sam.find_sam(str(tmp_path / "sam_vit_b.pth"))))
    stock.set_image(rgb)
    image = Image(open_backend("openvino"), 480, 640)
    image.show(rgb)
    ours = Sam(read_plan(detect_plan).files, image)
    ours.look()
    theirs = SamModel.from_pretrained(download("facebook/sam-vit-base", "config.json").parent)
    for text in objects:
        box = np.array(text.partition("=")[2].split(","), float)
        (mask,), quality, logits = stock.predict(box=box, multimask_output=False)
        resized = torch.nn.functional.interpolate(
            torch.tensor(ours.in_box(box))[None, None], (480, 640), mode="bilinear"
        )
        assert iou(resized[0, 0].numpy() > 0, mask) > 0.9
        # The renaming of transformers' weights is right if its own decoder agrees.
        boxes = torch.tensor(1.6 * box, dtype=torch.float32)[None, None]
        other = theirs(image_embeddings=stock.features, input_boxes=boxes, multimask_output=False)
        assert_matches(logits, other.pred_masks[0, 0], 1e-2)
        assert_matches(quality, other.iou_scores[0, 0], 1e-2)


def test_the_student_is_its_torch_model(rgb):
    model, image = StudentGraph(Student(2)).eval(), torch.from_numpy(resize_input(rgb, 240, 320))
    model.student.edges.weight.normal_(0, 0.3)  # so that the untrained model claims some pixels
    files = {graph_file("student"): to_onnx(model, {"image": image}, model.OUTPUTS, half_weights=True)}
    outputs, (scores, features) = evaluate(files, "student", image=image), model(image)
    assert 0 < (scores.numpy().argmax(0) > 0).mean() < 1
    assert np.isclose(outputs["scores"], scores, atol=0.02).mean() > 0.99
    assert_matches(outputs["features"], features, 1e-2)


def test_the_student_keeps_sure_pieces_and_what_joins_them_and_drops_doubtful_ones():
    logits = torch.zeros(1, 3, 120, 160)
    logits[0, 1:] = -5
    logits[0, 1, 20:50, 20:40] = logits[0, 1, 20:50, 70:85] = 8  # split by an arm
    logits[0, 1, 50:60, 20:40] = logits[0, 1, 90:110, 130:150] = 2  # doubtful: one joins on, and one does not
    logits[0, 2, 90:110, 20:40] = 2  # an object that is nowhere sure
    expected = (logits[0, 1] > 0).long()
    expected[90:] = 0
    assert torch.equal(scores_of(logits).argmax(0), expected)


@pytest.mark.parametrize(
    "lead, left, side, hosts_lead, is_seen",
    [(4, 40, 20, 8, False), (8, 40, 20, 8, True), (4, 100, 20, 8, True), (4, 40, 20, 4, True), (4, 40, 4, 8, True)],
)
def test_a_faint_object_against_a_clear_one_is_dropped_unless_it_is_a_sliver(lead, left, side, hosts_lead, is_seen):
    logits = torch.zeros(1, 3, 120, 160)
    logits[0, 1:] = -5
    logits[0, 1, 20:50, 20:40] = hosts_lead
    logits[0, 2, 20 : 20 + side, left : left + side] = lead
    labels = scores_of(logits).argmax(0)
    assert torch.equal(labels == 1, logits[0, 1] > 0)
    assert torch.equal(labels == 2, (logits[0, 2] > 0) & is_seen)


def test_a_graph_that_disagrees_with_its_model_is_refused():
    class Fickle(torch.nn.Module):
        def forward(self, x):
            return x * (2 if torch.compiler.is_exporting() else 3)

    with pytest.raises(SetupError, match="differently from torch"):
        to_onnx(Fickle(), {"x": torch.randn(8)}, ["y"])


@pytest.mark.parametrize("kind", ["attention", "mlp"])
def test_a_policy_for_two_cameras_and_words_is_its_torch_model_and_builds_in_tensorrt(kind):
    shapes = {"vectors": (2, 3, 1024), "where": (2, 2, 10), "skew": (2, 2, 4), "state": (11,), "instruction": (1024,)}
    shapes |= dict.fromkeys(["first_seen", "last_seen", "earlier_seen"], (2, 2, 14)) | {"earlier_state": (11,)}
    shapes |= {"pace": (1,)}
    data = {
        name: torch.rand(5, *shape)
        for name, shape in (shapes | {"actions": (4, 9), "gripper_and_done": (4, 2)}).items()
    }
    policy = PolicyNetwork(kind, data, ActionForm(is_keyframes=False, origin=np.eye(11, 9))).eval()
    inputs = {name: data[name][3:4] for name in shapes}
    onnx = export_policy(policy, {name: values.numpy() for name, values in data.items()})
    outputs, (places, flags) = evaluate({graph_file("policy"): onnx}, "policy", **inputs), policy(*inputs.values())
    assert_matches(outputs["places"], places)
    assert_matches(outputs["flags"], flags)
    assert len(build_in_tensorrt(onnx, kind)) > len(onnx) / 2
    assert_matches(
        TorchGraph(read_graph(onnx, "policy", "fp32").graph, "policy", "cpu")(*inputs.values())[0].numpy(), places
    )


@pytest.mark.parametrize(
    "graph",
    ["student", "policy", "sam_decoder", *(pytest.param(each, marks=pytest.mark.long) for each in LARGE_GRAPHS)],
)
def test_every_graph_builds_in_tensorrt_at_each_precision_that_it_can_run_at(demo_plan, detect_plan, graph, rgb):
    plans = [read_plan(demo_plan), read_plan(detect_plan)]
    assert len({name for plan in plans for name in plan.graphs}) == 6
    onnx = next(plan.files[graph_file(graph)] for plan in plans if graph in plan.graphs)
    for precision in object.__new__(TensorRtBackend).precisions(graph):
        given = quantise(graph, onnx, [(rgb, rgb[..., 0] % 3)], IMAGENET) if precision == "int8" else onnx
        assert len(build_in_tensorrt(given, graph, precision)) > len(onnx) / 8, precision


def test_the_text_encoder_is_transformers_clip():
    words = ["apple in green pot", "Ouvrez la fenêtre!"]
    weights = load_file(download(CLIP_REPOSITORY, "open_clip_model.safetensors"))
    theirs = CLIPTextModelWithProjection(CLIPTextConfig(projection_dim=1024)).eval()
    theirs.text_projection.weight.copy_(weights["text_projection"].T)
    (text := theirs.text_model).final_layer_norm.load_state_dict(
        {k: weights[f"ln_final.{k}"] for k in ("weight", "bias")}
    )
    text.embeddings.token_embedding.weight.copy_(weights["token_embedding.weight"])
    text.embeddings.position_embedding.weight.copy_(weights["positional_embedding"])
    parts = {
        "self_attn.out_proj": "attn.out_proj",
        "layer_norm1": "ln_1",
        "layer_norm2": "ln_2",
        "mlp.fc1": "mlp.c_fc",
        "mlp.fc2": "mlp.c_proj",
    }
    for (number, layer), kind in itertools.product(enumerate(text.encoder.layers), ("weight", "bias")):
        block = f"transformer.resblocks.{number}"
        for name, part in zip("qkv", weights[f"{block}.attn.in_proj_{kind}"].chunk(3), strict=True):
            layer.get_parameter(f"self_attn.{name}_proj.{kind}").copy_(part)
        for name, openais in parts.items():
            layer.get_parameter(f"{name}.{kind}").copy_(weights[f"{block}.{openais}.{kind}"])
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(download(CLIP_REPOSITORY, "tokenizer.json")))
    expected = torch.cat([theirs(torch.tensor([tokenizer(each).input_ids])).text_embeds for each in words])
    assert_matches(encode_text("clip-rn50", words), expected)


@pytest.mark.long
def test_a_checkpoint_of_vips_layout_describes_as_torchvision_does_and_has_no_words(light_plan, rgb, tmp_path):
    """With random weights. VIP's own have never been loaded."""
    model = torchvision.models.resnet50(num_classes=1024, zero_init_residual=True).eval()
    torch.save(
        {"vip": {f"module.convnet.{k}": v for k, v in model.state_dict().items()}}, cache_folder("weights") / "vip.pt"
    )
    plan, checkpoint = shortened(read_plan(light_plan), 1, 1), find_describer("vip")
    assert normalisation(checkpoint) == IMAGENET
    perception = plan.manifest.perception.model_copy(update={"what_normalisation": IMAGENET, "id": "vip"})
    pipeline = Pipeline(
        Plan(
            plan.manifest.model_copy(update={"perception": perception}),
            {**plan.files, **describer_graph(checkpoint, 2)},
        ),
        "openvino",
    )
    assert_matches(pipeline.encode(rgb).scene, model(torch.from_numpy(resize_input(rgb, 224, 224)))[0], 0.05)
    with pytest.raises(WeightsError, match="no text encoder"):
        encode_text("vip", ["a", "b"])


def test_the_check_of_livs_weights_fails_for_others(rgb, tmp_path, capsys):
    cv2.imwrite(str(tmp_path / "frame.jpg"), rgb)
    with pytest.raises(WeightsError, match="not LIV's weights"):
        liv_check(tmp_path / "frame.jpg", "clip-rn50")
    assert "open microwave: 0.1" in capsys.readouterr().out


def test_a_graph_that_tensorrt_rejects_is_named():
    with pytest.raises(PlanError, match="cannot parse the plan's student"):
        build_in_tensorrt(b"not a graph", "student")
