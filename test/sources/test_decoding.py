import gzip
import struct
from contextlib import suppress
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from rig import encoded, rvl
from scipy.spatial.transform import Rotation
from support import ROOT

from nopa_ros import load_config
from nopa_ros.core.errors import FrameError
from nopa_ros.core.tally import Tally
from nopa_ros.sources.bags.reader import BagReader
from nopa_ros.sources.images import color_from_message, decode_file, depth_from_message
from nopa_ros.sources.pairing import pair_by_stamp
from nopa_ros.sources.rvl import decode_rvl
from nopa_ros.sources.tf.tree import TransformTree
from nopa_ros.sources.topics import COMPRESSED, IMAGE, INFO, choose_topics, is_rectified


@given(
    arrays(
        np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.sampled_from([0, 0, 1, 900, 65535])
    )
)
def test_rvl_round_trip(depth):
    np.testing.assert_array_equal(decode_rvl(rvl(depth)), depth)


def zstd_message(pixels, encoding, compress=gzip.compress):
    head = struct.pack("<IIBII", *pixels.shape[:2], 0, pixels[0].nbytes, len(encoding)) + encoding.encode()
    return SimpleNamespace(format="zstd", data=head + compress(pixels.tobytes()))


FORMATS = [
    "16UC1; compressedDepth png",
    "32FC1; compressedDepth",
    "16UC1; compressedDepth rvl",
    "png",
    "zstd",
    "bayer_rggb8; png",
    "",
]
BODIES = [
    zstd_message(np.ones((4, 4), "<u2"), "mono16", lambda data: gzip.compress(data, mtime=0)).data,
    zstd_message(np.ones((4, 4), "<u2"), "mono16", zstandard.compress).data,
    b"\0" * 12 + rvl(np.arange(12).reshape(3, 4)),
    *(encoded(s, np.ones((4, 4), np.uint16)) for s in (".png", ".pgm", ".tiff")),
]


@given(
    st.sampled_from(FORMATS), st.sampled_from(BODIES), st.integers(0, 120), st.binary(max_size=6), st.integers(0, 200)
)
def test_mangled_compressed_images_decode_or_are_refused(form, body, at, junk, length):
    message = SimpleNamespace(format=form, data=(body[:at] + junk + body[at + len(junk) :])[: length or None])
    with suppress(FrameError):
        assert depth_from_message(message, True).ndim == 2
    with suppress(FrameError):
        assert color_from_message(message, True).shape[2] == 3


@given(
    st.sampled_from(["rgb8", "bgra16", "mono8", "yuv422", "bayer_grbg8", "16UC1", "32FC1", "64FC1", "?"]),
    *[st.integers(0, 5)] * 2,
    st.integers(0, 50),
    st.binary(max_size=250),
    st.booleans(),
)
def test_inconsistent_raw_images_decode_or_are_refused(encoding, width, height, step, data, big):
    message = SimpleNamespace(encoding=encoding, width=width, height=height, step=step, data=data, is_bigendian=big)
    with suppress(FrameError), np.errstate(all="ignore"):
        assert depth_from_message(message, False).shape == (height, width)
    with suppress(FrameError):
        assert color_from_message(message, False).shape == (height, width, 3)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns(pattern):
    mosaic = np.tile(
        np.array([{"r": 200, "g": 100, "b": 20}[letter] for letter in pattern], np.uint8).reshape(2, 2), (4, 4)
    )
    message = SimpleNamespace(
        encoding=f"bayer_{pattern}8", width=8, height=8, step=8, data=mosaic.tobytes(), is_bigendian=0
    )
    assert color_from_message(message, False)[4, 4].tolist() == [200, 100, 20]


def test_a_huge_image_is_refused_from_its_header():
    with pytest.raises(FrameError, match="1 to 8192"):
        decode_file(encoded(".png", np.zeros((1, 9000), np.uint8)))


def test_a_real_robots_compressed_depth_equals_its_raw_depth(data):
    def depths(name):
        bag = BagReader(data / "spot-image-codecs" / name, Tally())
        messages = [
            (record[0], bag.deserialize(record)) for record in bag.records(lambda topic, _: "depth" in topic.lower())
        ]
        return {
            topic.removesuffix("/compressedDepth"): depth_from_message(m, hasattr(m, "format")) for topic, m in messages
        }

    raw, compressed = depths("raw.bag"), depths("compressedDepth.bag")
    assert compressed and compressed.keys() <= raw.keys()
    for topic, depth in compressed.items():
        assert (depth > 0).any()
        np.testing.assert_allclose(depth, np.nan_to_num(raw[topic], posinf=0), atol=0.01)
    bag = BagReader(data / "spot-image-codecs/compressed.bag", Tally())
    colors = [color_from_message(bag.deserialize(r), True) for r in bag.records(lambda topic, _: "depth" not in topic)]
    assert colors and all(cv2.meanStdDev(color)[1].min() > 5 for color in colors)


def test_transforms_interpolate_and_chain_through_a_common_parent():
    tree = TransformTree()
    for stamp, x, yaw in ((4, 2.0, 90), (0, 0.0, 0)):
        tree.add("odom", "base", stamp, (x, 0, 0, *Rotation.from_euler("z", yaw, degrees=True).as_quat()))
    tree.add("base", "/camera", None, (1, 0, 0, 0, 0, 0, 1))
    tree.add("odom", "dock", None, (0, 5, 0, 0, 0, 0, 1))
    angle = np.radians(22.5)
    np.testing.assert_allclose(
        tree.lookup("dock", "camera", 1)[:3, 3], (0.5 + np.cos(angle), np.sin(angle) - 5, 0), atol=1e-12
    )
    with pytest.raises(FrameError, match="after the last"):
        tree.lookup("odom", "camera", 5)


@given(
    st.lists(st.integers(0, 10**9), max_size=25, unique=True),
    st.lists(st.integers(0, 10**9), max_size=25, unique=True),
    st.integers(-(10**9), 10**9),
)
def test_pairing_takes_the_nearest_depth_however_late_it_arrives(colors, depths, delay):
    arrivals = sorted([(t, t, False) for t in colors] + [(t + delay, t, True) for t in depths])
    drops = Tally()
    pairs = list(pair_by_stamp(((stamp, is_depth, stamp) for _, stamp, is_depth in arrivals), 0.02, drops))
    gaps = [min((abs(d - t) for d in depths), default=10**9) for t in sorted(colors)]
    assert [(index, abs(color - depth)) for index, _, color, depth in pairs] == [
        (i, gap) for i, gap in enumerate(gaps) if gap <= 2e7
    ]
    assert len(pairs) + drops.counts.total() == len(colors)


DRIVERS = {  # the colour and the depth to choose, then the driver's other images
    "/camera/camera/": [
        "color/image_raw",
        "aligned_depth_to_color/image_raw",
        "depth/image_rect_raw",
        "infra1/image_rect_raw",
    ],
    "/zed/zed_node/": [
        "rgb/color/rect/image",
        "depth/depth_registered",
        "rgb/color/raw/image",
        "left/color/rect/image",
        "right/color/rect/image",
        "rgb/gray/rect/image",
        "confidence/confidence_map",
    ],
    "/zed2/zed_node/": [
        "rgb/image_rect_color",
        "depth/depth_registered",
        "rgb_raw/image_raw_color",
        "left/image_rect_color",
        "stereo/image_rect_color",
        "rgb/image_rect_gray",
    ],
    "/oak/": ["rgb/image_rect", "stereo/image_raw", "rgb/image_raw", "rgb/preview/image_raw", "left/image_raw"],
    "/d405/camera/": [
        "color/image_rect_raw",
        "aligned_depth_to_color/image_raw",
        "depth/image_rect_raw",
        "infra1/image_rect_raw",
    ],
    "/orbbec/": ["color/image_raw", "depth/image_raw", "left_ir/image_raw", "right_ir/image_raw"],
    "/rgbd_camera/": ["image", "depth_image"],
    "/depth_camera/": ["image_raw", "depth/image_raw"],
    "/": ["rgb/image_raw", "depth_to_rgb/image_raw", "depth/image_raw", "ir/image_raw"],
}


@pytest.mark.parametrize("prefix", DRIVERS)
def test_the_usual_drivers_need_no_topic_settings(prefix):
    topics = [prefix + name for name in DRIVERS[prefix]]
    types = dict.fromkeys(topics, IMAGE) | {f"{topic.rpartition('/')[0]}/camera_info": INFO for topic in topics}
    transports = ("compressed", "compressedDepth", "zstd", "avif")
    types |= {f"{topic}/{transport}": COMPRESSED for topic in topics for transport in transports}
    chosen = choose_topics(types, load_config().camera)
    assert [chosen.color, chosen.depth] == topics[:2]


def test_a_recording_of_only_zstd_and_jpeg_takes_the_lossless_depth():
    names = ["color/image_raw/zstd", "depth/image_raw/zstd", "depth/image_raw/compressed"]
    types = {f"/cam/{name}": COMPRESSED for name in names} | {"/cam/color/camera_info": INFO}
    chosen = choose_topics(types, load_config().camera)
    assert (chosen.color, chosen.depth) == ("/cam/color/image_raw/zstd", "/cam/depth/image_raw/zstd")


@pytest.mark.parametrize("name", ["image_raw", "image_rect_raw"])
def test_the_realsense_preset_takes_the_d405_too(name):
    color = f"/camera/camera/color/{name}"
    types = {color: IMAGE, "/camera/camera/aligned_depth_to_color/image_raw": IMAGE}
    types["/camera/camera/color/camera_info"] = INFO
    assert choose_topics(types, load_config(file=ROOT / "config/cameras/realsense.yaml").camera).color == color
    assert not is_rectified(color) and is_rectified("/camera/camera/depth/image_rect_raw")


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress], ids=["Jazzy", "later"])
def test_the_zstd_transport(compress):
    bgr, millimetres = np.full((2, 3, 3), (20, 100, 200), np.uint8), np.full((2, 3), 1500, "<u2")
    assert color_from_message(zstd_message(bgr, "bgr8", compress), True).tolist() == [[[200, 100, 20]] * 3] * 2
    np.testing.assert_allclose(depth_from_message(zstd_message(millimetres, "16UC1", compress), True), [[1.5] * 3] * 2)


@pytest.mark.parametrize("encoding", ["rgb8", "bgr8", "rgba8", "bgra8", "rgb16"])
def test_the_tiff_transport_holds_the_images_own_channel_order(encoding):
    order, deep = encoding.rstrip("186"), encoding.endswith("16")
    pixels = np.full((2, 2, len(order)), [{"r": 200, "g": 100, "b": 20, "a": 255}[c] for c in order], np.uint8)
    data = encoded(".tiff", pixels.astype(np.uint16) * 257 if deep else pixels)
    message = SimpleNamespace(format=f"{encoding}; tiff compressed ", data=data)
    assert color_from_message(message, True)[0, 0].tolist() == [200, 100, 20]
