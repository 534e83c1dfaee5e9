"""The frames that `nopa doctor` reads, put through the checks that a run would make."""

from collections.abc import Iterator

from nopa_ros.checks import Finding
from nopa_ros.config import Config
from nopa_ros.core.errors import Contradiction, FrameError
from nopa_ros.core.frame import Frame
from nopa_ros.core.tally import Tally
from nopa_ros.perception.detector import Picture
from nopa_ros.perception.detectors.recorded import RecordedDetector
from nopa_ros.sources.consistency.check import InputCheck
from nopa_ros.sources.upright import unturned


class Sample:
    def __init__(
        self, config: Config, drops: Tally, recorded: RecordedDetector | None = None, pose_advice: str = ""
    ) -> None:
        self._config, self._check, self._recorded = config, InputCheck(config, pose_advice), recorded
        self.drops, self.count = drops, 0  #: the frames that can be used
        self._sizes = self._refusal = ""

    def add(self, frame: Frame) -> bool:
        """Returns whether more frames would tell nothing new."""
        color, depth = frame.camera, frame.depth_camera
        self._sizes = f"colour {color.width}x{color.height}, depth {depth.width}x{depth.height}"
        try:
            self._check.add_frame(frame)
            if self._recorded:
                picture = Picture(None, frame.stamp_ns, frame.index)
                self._check.add_boxes(unturned(frame), self._recorded.detect(picture, self._config.detector))
        except FrameError as error:
            self.drops.add_error(error)
        except Contradiction as error:
            self._refusal = str(error)
        else:
            self.count += 1
        return bool(self._refusal) or (not self._recorded and self._check.is_settled(frame.camera_name))

    @property
    def confirmed(self) -> bool:
        """Whether views of the scene have been seen to agree."""
        return self.count > 0 and all(verdict.confirmed for verdict in self._check.verdicts.values())

    def findings(self, length: int = 0) -> Iterator[Finding]:
        """`length` counts the recording's colour images."""
        for cause, message in self.drops.messages.items():
            # Detections may be recorded for a few of the frames on purpose.
            bearable = self.count > (0 if cause == "no_detections" else self.drops.counts[cause])
            yield Finding(bearable, f"{self.drops.counts[cause]} frames dropped ({cause}): {message}")
        if not (self.count or self._refusal):
            yield Finding(False, "no frame can be used")
            return
        yield Finding(True, f"{self.count} frames read: {self._sizes}")
        yield Finding(False, self._refusal) if self._refusal else self._verdict(length)

    def _verdict(self, length: int) -> Finding:
        try:
            self._check.conclude()
            if self._recorded:
                self._check.check_numbering(self._recorded, length)
        except Contradiction as error:
            return Finding(False, str(error))
        worst = min(self._check.verdicts.values(), key=lambda verdict: (verdict.confirmed, verdict.agreement))
        agrees = f"{worst.agreement:.0%} of the depth agrees"
        if worst.confirmed:
            return Finding(True, f"depth, calibration and poses belong together: {agrees}")
        if worst.warning:
            return Finding(False, worst.warning)
        if worst.overlap:
            return Finding(True, f"depth and poses agree only roughly, as with noisy poses or people in view: {agrees}")
        return Finding(
            True,
            "not checked: whether depth, calibration and poses belong together. By their poses, too few of the views "
            "overlap and were taken from different places",
        )
