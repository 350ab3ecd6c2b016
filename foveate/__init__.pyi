"""The public names, for type checkers. `__init__.py` loads them lazily."""

from foveate.agents.coordinator import Stats as Stats
from foveate.agents.protocols import Coordinator as Coordinator
from foveate.agents.protocols import Emission as Emission
from foveate.agents.protocols import Explorer as Explorer
from foveate.agents.recognition import recognise as recognise
from foveate.agents.search import Search as Search
from foveate.agents.tokens import Tokens as Tokens
from foveate.agents.view import Find as Find
from foveate.agents.view import Fixation as Fixation
from foveate.agents.view import Fovea as Fovea
from foveate.agents.view import View as View
from foveate.core.boxes import Box as Box
from foveate.core.errors import FoveateError as FoveateError
from foveate.core.errors import InputError as InputError
from foveate.core.errors import ModelError as ModelError
from foveate.core.errors import PolicyError as PolicyError
from foveate.core.errors import StoreError as StoreError
from foveate.core.model import DenseModel as DenseModel
from foveate.core.model import Model as Model
from foveate.core.model import Picture as Picture
from foveate.core.tokens import Foa as Foa
from foveate.core.tokens import Scanpath as Scanpath
from foveate.core.trace import Event as Event
from foveate.library.calibration import calibrate as calibrate
from foveate.library.calibration import fit_saliency as fit_saliency
from foveate.library.collection import Collection as Collection
from foveate.library.exploring import Exploration as Exploration
from foveate.library.exploring import explore as explore
from foveate.library.exploring import explore_stream as explore_stream
from foveate.library.exporting import export as export
from foveate.library.indexing import UpdateReport as UpdateReport
from foveate.library.results import Hit as Hit
from foveate.library.results import SearchResult as SearchResult
from foveate.library.searching import Example as Example
from foveate.library.seeing import scanpath as scanpath
from foveate.scenarios.checker import check_policy as check_policy
from foveate.scenarios.runner import run as run

__version__: str
