"""A graph as one web page, offline or served. What runs in the browser is in `web/`, and starts at `main.js`."""

from nopa_ros.outputs.page.document import Origin, write_page

__all__ = ["Origin", "write_page"]
