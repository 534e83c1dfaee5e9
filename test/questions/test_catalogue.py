"""The matrix of embeddings that is kept between searches."""

import numpy as np

from nopa_ros.questions.catalogue import Catalogue


def test_it_gives_what_a_fresh_product_gives_and_works_only_on_what_is_new():
    rng, compared = np.random.default_rng(0), []

    def match(images, texts):
        compared.append((len(images), len(texts)))
        return images @ texts.T

    catalogue, embeddings = Catalogue(match, rng.normal(size=(5, 8))), list(rng.normal(size=(300, 8)))
    for _ in range(30):
        text = rng.normal(size=8)
        to_text, to_best_name = catalogue.matches(embeddings, text)
        np.testing.assert_allclose(to_text, embeddings @ text, atol=1e-5)
        np.testing.assert_allclose(to_best_name, (embeddings @ catalogue.names.T).max(1), atol=1e-5)
        embeddings = [*rng.normal(size=(20, 8)), *embeddings[:-20]]
    assert {images for images, texts in compared if texts == 5} == {20, 300}
    assert compared.count((300, 5)) == 2  # at the start, and once when it was full
