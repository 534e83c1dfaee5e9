"""Download and prepare the models, and compile fusion, so that no start waits for them or needs the network."""

import argparse

from nopa_ros.cli.options import add_settings, read_config


def arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "preset", "model", "device")


def main(args: argparse.Namespace) -> None:
    config = read_config(args)
    import numpy as np
    from huggingface_hub.constants import HF_HOME

    from nopa_ros.core.cache import cache_folder
    from nopa_ros.fusion.compiled import loops_folder
    from nopa_ros.perception.detector import Picture
    from nopa_ros.perception.language.sentences import SENTENCE_MODEL
    from nopa_ros.perception.loading import load_detector, load_second_look
    from nopa_ros.questions.descriptions import prepare_search
    from nopa_ros.warm_up import warm_up, warm_up_aside

    warm_up_aside(config)
    detector = load_detector(config)
    if detector.needs_color:  # OWL-ViT's export for this size serves every landscape image that is at least as wide.
        detector.detect(Picture(np.zeros((480, 640, 3), np.uint8), 0, 0), config.detector)
    print(f"detector: {detector.description}", flush=True)
    if second_look := load_second_look(config, detector):
        second_look.prepare()
        print(f"second look: {second_look.embedding_model} {config.look.segmenter}".strip(), flush=True)
    prepare_search(second_look.embedding_model if second_look else "")
    print(f"search: {SENTENCE_MODEL}")
    warm_up(config)
    print(f"fusion: compiled into {loops_folder()}")
    print(f"The models are in {HF_HOME}, and what was prepared from them is in {cache_folder()}.")
    print("Set HF_HUB_OFFLINE=1 on the offline machine, so that it does not wait for the network.")
