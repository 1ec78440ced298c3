"""Keel runs transformer operators and graphs on DLPack arrays. Language models are in `keel.models`."""

import pkgutil

# In a checkout, the extension module stays in the build folder.
__path__ = pkgutil.extend_path(__path__, __name__)

from keel import _multiprocessing as _multiprocessing
from keel import ops
from keel._core import version_string as _version_string
from keel._custom import Registration
from keel._device import Device, drivers
from keel._domain import Domain
from keel._dtype import DType, TensorType
from keel._error import Error, Status
from keel._event import Event, Watch, wait_some
from keel._graph import Graph, Value
from keel._group import Group
from keel._heap import Heap
from keel._link import Link, Listener, Region, connect, listen, start_connect, transports
from keel._logging import set_log_level
from keel._message import Envelope, Message, Request, TooSmall
from keel._op import Op, run
from keel._profile import DeviceSubscription, Range, Trace, mark, reset_statistics, statistics
from keel._queue import Queue
from keel._schema import Attribute, Port, Schema, schema, schemas
from keel._share import Share, export_event, export_tensor, import_event, import_tensor
from keel._tensor import Tensor, empty, from_address, from_dlpack, map_file

__version__ = _version_string()

__all__ = [
    "Attribute",
    "DType",
    "Device",
    "DeviceSubscription",
    "Domain",
    "Envelope",
    "Error",
    "Event",
    "Graph",
    "Group",
    "Heap",
    "Link",
    "Listener",
    "Message",
    "Op",
    "Port",
    "Queue",
    "Range",
    "Region",
    "Registration",
    "Request",
    "Schema",
    "Share",
    "Status",
    "Tensor",
    "TensorType",
    "TooSmall",
    "Trace",
    "Value",
    "Watch",
    "connect",
    "drivers",
    "empty",
    "export_event",
    "export_tensor",
    "from_address",
    "from_dlpack",
    "import_event",
    "import_tensor",
    "listen",
    "map_file",
    "mark",
    "ops",
    "reset_statistics",
    "run",
    "schema",
    "schemas",
    "set_log_level",
    "start_connect",
    "statistics",
    "transports",
    "wait_some",
]
