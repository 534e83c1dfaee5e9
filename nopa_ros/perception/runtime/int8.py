"""The linear layers of a transformer in 8 bits, in an OpenVINO graph, with no data set.

Each token is rounded within its own range, which is found while the network runs, so no input can be clipped. One
sample input shows only which channels are always large, and those are evened out as in SmoothQuant (Xiao et al., 2023).
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nopa_ros.perception.runtime.openvino_api import openvino, ops

_LEVELS, _MAX_WEIGHT = 256, 127
#: The layers of a head stay in float32: they are few, and their errors would reach the output undamped.
_QUANTISED_SCOPE = ".encoder."
#: No channel counts as smaller than this share of the mean, since it may be quiet only in the sample.
_QUIET_SHARE = 0.1
_TINY = 1e-12
_GELU_CUBIC = 0.044715


def _floats(values: Any) -> Any:
    return ops.constant(np.asarray(values, np.float32))


def round_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, K) int8 and (N,) steps, whose product is nearly the (N, K) weights.

    A CPU without VNNI adds the products of two neighbouring channels in 16 bits, and saturates. So the sum of two
    neighbours keeps to the same limit as each weight, and 255 times that limit fits.
    """
    pair_sums = np.add.reduceat(weights, np.arange(0, weights.shape[1], 2), axis=1)
    steps = np.maximum(np.abs(weights).max(1), np.abs(pair_sums).max(1)) / _MAX_WEIGHT + _TINY
    return np.rint(weights / steps[:, None]).astype(np.int8), steps


def _channel_sizes(rows: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(np.square(rows).mean(0))
    return sizes + _QUIET_SHARE * sizes.mean() + _TINY


def _balance(centred_tokens: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(K,) what each channel is divided by, and its weights are multiplied by, so that both are as even."""
    in_own_range = centred_tokens / (np.abs(centred_tokens).max(1, keepdims=True) + _TINY)
    return np.sqrt(_channel_sizes(in_own_range) / _channel_sizes(weights))


def _weights(layer: Any) -> np.ndarray:
    return layer.input_value(1).get_node().data


def _replace(layers: Sequence[Any], sample_tokens: np.ndarray) -> None:
    """For layers that share their input, whose values for the sample were the (T, K) `sample_tokens`."""
    mean = sample_tokens.mean(0)
    balance = _balance(sample_tokens - mean, np.concatenate(list(map(_weights, layers))))
    tokens = ops.add(ops.multiply(layers[0].input_value(0), _floats(1 / balance)), _floats(-mean / balance))
    low = ops.reduce_min(tokens, [-1], keep_dims=True)
    span = ops.maximum(ops.subtract(ops.reduce_max(tokens, [-1], keep_dims=True), low), _floats(_TINY))
    from_0_to_1 = ops.multiply(ops.subtract(tokens, low), ops.divide(_floats(1), span))
    # With AVX2, OpenVINO's 8-bit matrix product is no faster than float32, but its 1x1 convolution is twice as fast.
    as_image = ops.transpose(ops.reshape(from_0_to_1, [1, -1, 1, len(mean)], special_zero=False), [0, 3, 1, 2])
    as_bytes = ops.fake_quantize(as_image, _floats(0), _floats(1), _floats(0), _floats(1), _LEVELS)
    for layer in layers:
        rounded, steps = round_weights(_weights(layer) * balance)
        kernel = ops.convert(ops.constant(rounded[..., None, None]), "f32")
        kernel = ops.multiply(kernel, _floats(steps[:, None, None, None]))
        image = ops.convolution(as_bytes, kernel, [1, 1], [0, 0], [0, 0], [1, 1])
        product = ops.reshape(ops.transpose(image, [0, 2, 3, 1]), list(layer.output(0).shape), special_zero=False)
        # The span, the low end and the mean were taken out of the tokens, and their shares are put back.
        result = ops.add(ops.multiply(product, span), ops.multiply(low, _floats(rounded.sum(1) * steps)))
        layer.output(0).replace(ops.add(result, _floats(_weights(layer) @ mean)).output(0))


def _speed_up_gelu(node: Any) -> None:
    """The same function through a sigmoid, since OpenVINO's tanh is slow with AVX2: 1 + tanh(u) = 2 sigmoid(2u)."""
    x, gain = node.input_value(0), 2 * np.sqrt(2 / np.pi)
    twice_u = ops.multiply(x, ops.add(ops.multiply(ops.multiply(x, x), _floats(gain * _GELU_CUBIC)), _floats(gain)))
    node.output(0).replace(ops.multiply(x, ops.sigmoid(twice_u)).output(0))


def _is_linear_layer(node: Any) -> bool:
    return (
        node.get_type_name() == "MatMul"
        and node.input_value(1).get_node().get_type_name() == "Constant"
        and node.get_attributes() == {"transpose_a": False, "transpose_b": True}
    )


def quantise(model: Any, sample: np.ndarray, compile_model: Callable[[Any], Any]) -> None:
    """Change a model of fixed shapes in place. `compile_model` compiles a model in float32."""
    by_input = defaultdict(list)
    for node in model.get_ordered_ops():
        if node.get_type_name() == "Gelu" and node.get_attributes()["approximation_mode"] == "TANH":
            _speed_up_gelu(node)
        if _is_linear_layer(node) and _QUANTISED_SCOPE in node.get_friendly_name():
            by_input[node.input_value(0)].append(node)
    probe = openvino.Model(list(by_input), model.get_parameters()).clone()
    for layers, tokens in zip(by_input.values(), compile_model(probe)([sample]).to_tuple(), strict=True):
        _replace(layers, tokens.reshape(-1, tokens.shape[-1]))
