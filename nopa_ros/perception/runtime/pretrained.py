"""Models from the Hugging Face hub or a folder, with errors that are meant for users.

Importing transformers and loading weights take many seconds, so what a later start needs of a model is kept on disk.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from nopa_ros.core.cache import cache_folder, cache_read, cache_write
from nopa_ros.core.errors import NopaError, first_line
from nopa_ros.perception.runtime.cache import cache_key


class Pretrained:
    def __init__(self, name: str, role: str) -> None:
        """`role` says what the model is for, such as "detector"."""
        self.name, self._role = str(Path(name).expanduser()) if name.startswith("~") else name, role
        if self.name.startswith(("/", ".")) and not Path(self.name).exists():
            raise NopaError(f"the model {self.name} does not exist")
        self._revision: str | None = None
        if Path(self.name).is_dir():
            files = sorted(file for file in Path(self.name).iterdir() if file.is_file())
            stamps = [(file.resolve(), file.stat().st_size, file.stat().st_ctime_ns) for file in files]
            self.key = cache_key(stamps)  #: changes with the model's files
            return
        if not self._downloaded_revision():
            self.part("AutoConfig")
        # All parts come from one commit, even if the hub has had a newer one since the first was downloaded.
        self._revision = self._downloaded_revision()
        self.key = cache_key(self.name, self._revision)

    def _downloaded_revision(self) -> str | None:
        with suppress(ValueError):  # The name is none that the hub allows, which `part` will report.
            if isinstance(path := try_to_load_from_cache(self.name, "config.json"), str):
                return Path(path).parent.name
        return None

    def part(self, class_name: str, **options: Any) -> Any:
        """Its configuration, processor or tokenizer, through the class of transformers that has this name."""
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        loader = getattr(transformers, class_name)
        try:
            return loader.from_pretrained(self.name, revision=self._revision, trust_remote_code=False, **options)
        except Exception as error:  # The hub, the file system and each model family have errors of their own.
            raise NopaError(
                f"cannot load the {self._role} {self.name!r}: {first_line(error)} (check the "
                "name and the network; `nopa fetch` downloads the models for a machine that will be offline)"
            ) from error

    def model(self, class_name: str, **options: Any) -> Any:
        """Refuses a checkpoint that lacks weights, which transformers would fill with random numbers."""
        model, report = self.part(class_name, dtype="float32", output_loading_info=True, **options)
        if missing := sorted(key for key in report["missing_keys"] if "num_batches_tracked" not in key):
            raise NopaError(
                f"{self.name} is not a trained {self._role}: it lacks {len(missing)} tensors, such as {missing[0]}"
            )
        return model.eval()

    def remembered(self, topic: str, find_out: Callable[[], Any]) -> Any:
        """What `find_out` gives, as JSON would return it. It is called only the first time for this model."""
        path = cache_folder() / f"{self.key}-{topic}.json"
        if not (text := cache_read(path)):
            cache_write(path, text := json.dumps(find_out()).encode())
        return json.loads(text)

    @property
    def model_type(self) -> str:
        return self.remembered("type", lambda: self.part("AutoConfig").model_type)
