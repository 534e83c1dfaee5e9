"""Search by words, with the real models."""

import json
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, from_hub, thing
from true_graphs import FLAT, QUESTIONS, TRUTH_FILES, WORDS, is_right, true_graph

from nopa_ros import SceneGraph, find, load_config, open_source, save_graph
from nopa_ros.cli.main import main
from nopa_ros.config import DEFAULT_EMBEDDER
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.core.wording import purposes
from nopa_ros.perception.language.sentences import SENTENCE_MODEL
from nopa_ros.perception.namers.embedder import Embedder, crop
from nopa_ros.questions.descriptions import prepare_search, sentence_encoder
from nopa_ros.questions.search import ask

LOUNGE = json.loads((ROOT / "test/data/lounge-descriptions.json").read_text())
LABELS = ["Couch", "chair", "oven", "cup", "refrigerator", "trash can", "forklift", "table lamp", "dining table"]
HOME = SceneGraph("map", [thing(key, label, (key, 0, 0)) for key, label in enumerate(LABELS)], [])


@pytest.fixture(scope="module", autouse=True)
def models():
    from_hub(prepare_search, "")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("Something to sit on.", ["chair", "Couch"]),
        ("where can I throw this away?", ["trash can"]),
        ("somewhere to keep my lunch cold", ["refrigerator"]),
        ("I want to bake", ["oven"]),
        ("the big leather sofa", ["Couch"]),
        ("the big leather sofa by the window", []),
        ("I'm hungry", ["refrigerator"]),
        ("an oven mitt", []),
        ("a mug of tea", ["cup"]),
        ("yellow forklifts", ["forklift"]),
        ("a wooden table", ["dining table"]),
        ("a giraffe", []),
        ("something to cut paper with", []),
        ("a bed", []),
    ],
)
def test_a_graph_with_labels_alone(text, labels):
    assert [item.label for item in find(HOME, text=text)] == labels


def test_embeddings_of_an_unknown_model_are_left_out():
    objects = [replace(item, embedding=np.ones(1, np.float32)) for item in HOME.objects]
    assert [item.label for item in find(replace(HOME, objects=objects, embedding_model="mine"), text="red mug")] == [
        "cup"
    ]


def test_sentences_of_any_lengths_are_encoded_as_by_stock_transformers():
    texts = ["cup", "somewhere to keep my lunch cold", "lamp", "caf\u00e9 chairs!", "cup"]
    tokens = transformers.AutoTokenizer.from_pretrained(SENTENCE_MODEL)(texts, padding=True, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(SENTENCE_MODEL)(**tokens).last_hidden_state.detach()
    summed = (states * tokens.attention_mask[..., None]).sum(1)
    np.testing.assert_allclose(sentence_encoder().embed(texts), summed / summed.norm(dim=1, keepdim=True), atol=1e-4)


def test_every_purpose_is_served_by_known_names():
    known = {word for term in default_vocabulary().terms for word in (term.name, term.kind)}
    assert {name for names in purposes().values() for name in names} <= known


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=12).filter(lambda words: any(map(str.isalnum, words))))
def test_any_words_get_objects_or_a_reason(words):
    answer = ask(FLAT, text=" ".join(words))
    assert answer.understood and bool(answer.objects) != bool(answer.why_empty)


@pytest.fixture(scope="module")
def images(data):
    frames = open_source(data / "office-lounge", load_config({"device": "cpu"})).frames()
    return {frame.index: frame.color for frame in frames}


@pytest.fixture(scope="module")
def lounge(data, images):
    """Each object has its true name and size, and the embedding of one view, so that only search is judged."""
    truth = {item["id"]: item for item in json.loads((data / "office-lounge.objects.json").read_text())["objects"]}
    config = load_config({"device": "cpu"})
    crops = [crop(images[view["frame"]], view["box"]) for view in LOUNGE["views"]]
    objects = []
    for view, embedding in zip(LOUNGE["views"], from_hub(Embedder, config).embed_images(crops), strict=True):
        true = truth[view["id"]]
        item = thing(true["id"], true["names"][0], true["center"])
        objects.append(replace(item, embedding=embedding, box=item.box._replace(size=true["size"])))
    return SceneGraph("map", objects, [], embedding_model=DEFAULT_EMBEDDER)


def test_the_first_answer_is_right_for_most_descriptions(lounge):
    firsts = {text: [item.id for item in find(lounge, text=text, limit=1)] for text in LOUNGE["present"]}
    wrong = [text for text, ids in LOUNGE["present"].items() if not set(firsts[text]) & set(ids)]
    assert len(wrong) <= 4, wrong


def test_absent_things_give_nothing(lounge):
    assert [text for text in (*LOUNGE["absent"], "blue backpack") if find(lounge, text=text)] == []


def test_a_later_process_searches_without_torch(lounge, tmp_path):
    assert [item.id for item in find(lounge, text="red backpack")] == [18]
    save_graph(lounge, path := tmp_path / "graph.json")
    program = "import sys; sys.modules['torch'] = None; from nopa_ros.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "query", path, "--text", "red backpack", "--json"]
    assert [item["id"] for item in json.loads(subprocess.check_output(command, cwd=ROOT))] == [18]


def test_looks_find_what_has_the_wrong_label(lounge):
    objects = [replace(item, label="pillow") if item.label == "backpack" else item for item in lounge.objects]
    assert [item.id for item in find(replace(lounge, objects=objects), text="red backpack")] == [18]


@pytest.mark.parametrize("with_edges", [False, True])
@pytest.mark.parametrize(("part", "least"), [("practice", 38), ("held out", 17)])
def test_questions_about_the_scenes(data, lounge, part, least, with_edges):
    graphs = {scene: true_graph(data, scene, with_edges) for scene in TRUTH_FILES}
    looks = {item.id: item.embedding for item in lounge.objects}
    objects = [replace(item, embedding=looks.get(item.id)) for item in graphs["lounge"].objects]
    graphs["lounge"] = replace(graphs["lounge"], objects=objects, embedding_model=DEFAULT_EMBEDDER)
    wrong = [
        question["text"]
        for question in QUESTIONS[part]
        if not is_right(question, ask(graphs[question["scene"]], text=question["text"]))
    ]
    assert len(QUESTIONS[part]) - len(wrong) >= least, wrong


def example(images, key):
    """Unlike the view that the object's embedding is from: mirrored, darker and cut tighter."""
    (view,) = (view for view in LOUNGE["views"] if view["id"] == key)
    return (crop(images[view["frame"]], view["box"], 0)[:, ::-1] * 0.8).astype(np.uint8)


def test_a_picture_finds_its_object_and_none_where_that_is_absent(lounge, images, tmp_path, capsys):
    save_graph(lounge, path := tmp_path / "graph.json")
    cv2.imwrite(str(picture := tmp_path / "bag.jpg"), example(images, 18)[..., ::-1])
    assert main(["query", str(path), "--image", str(picture), "--json"]) == 0
    assert [item["id"] for item in json.loads(capsys.readouterr().out)] == [18]
    without = replace(lounge, objects=[item for item in lounge.objects if item not in find(lounge, "bag")])
    assert "nothing looks like the picture" in ask(without, image=example(images, 18)).why_empty


def test_a_picture_may_find_what_is_unconfirmed_and_be_asked_about(lounge, images):
    doubtful, picture = replace(lounge.by_id[18], confirmed=False), example(images, 18)
    graph = replace(lounge, objects=[item for item in lounge.objects if item.id != 18], unconfirmed=[doubtful])
    assert find(graph, image=picture) == find(graph, image=picture, text="near the couch") == [doubtful]
    assert find(graph, image=picture, text="near the sink") == find(graph, "backpack") == []
    assert find(graph, image=picture, text="what is it on?") == [lounge.by_id[17]]
