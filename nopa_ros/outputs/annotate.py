"""A 2D scene graph drawn on its image."""

import cv2
import numpy as np

from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.outputs.drawing import class_color


def annotate(rgb: np.ndarray, graph: SceneGraph2D) -> np.ndarray:
    image, scale = rgb.copy(), max(0.4, rgb.shape[1] / 1400)
    boxes, white = graph.boxes.clip(0, rgb.shape[1::-1] * 2).astype(int), (255, 255, 255)
    centres = (boxes[:, :2] + boxes[:, 2:]) // 2

    def caption(text: str, x: int, y: int, color: tuple[float, ...]) -> None:
        (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
        cv2.rectangle(image, (x, y), (x + width + 2, y + height + below + 2), color, cv2.FILLED)
        cv2.putText(image, text, (x + 1, y + height + 1), cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), 1, cv2.LINE_AA)

    for s, o, predicate, _ in graph.relations or ():
        cv2.arrowedLine(image, centres[s].tolist(), centres[o].tolist(), white, 1, cv2.LINE_AA)
        x, y = ((centres[s] + centres[o]) // 2).tolist()
        caption(predicate, x, y, white)
    for label, score, (x1, y1, x2, y2) in zip(graph.labels, graph.scores, boxes.tolist(), strict=True):
        color = tuple(255 * part for part in class_color(label))
        cv2.rectangle(image, (x1, y1), (x2, y2), color, 2)
        caption(f"{label} {score:.2f}", x1, y1, color)
    return image
