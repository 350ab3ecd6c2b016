"""The public names, for type checkers. `__init__.py` loads them lazily."""

from foveate.agents.explore.finds import Find as Find
from foveate.agents.explore.finds import Fixation as Fixation
from foveate.agents.explore.fovea import Fovea as Fovea
from foveate.agents.explore.protocols import Explorer as Explorer
from foveate.agents.explore.protocols import Recogniser as Recogniser
from foveate.agents.explore.recognisers.usual import recognise as recognise
from foveate.agents.explore.view import View as View
from foveate.agents.search.coordinator import Coordinator as Coordinator
from foveate.agents.search.emission import Emission as Emission
from foveate.agents.search.search import Search as Search
from foveate.agents.search.tokens import Tokens as Tokens
from foveate.collection.calibration import calibrate as calibrate
from foveate.collection.calibration import fit_saliency as fit_saliency
from foveate.collection.collection import Collection as Collection
from foveate.collection.exploring.run import Exploration as Exploration
from foveate.collection.exploring.run import explore as explore
from foveate.collection.exploring.run import explore_stream as explore_stream
from foveate.collection.exploring.viewing import scanpath as scanpath
from foveate.collection.indexing.update import UpdateReport as UpdateReport
from foveate.collection.reviewing.labelling import Labelling as Labelling
from foveate.collection.together import search_together as search_together
from foveate.core.boxes import Box as Box
from foveate.core.errors import FoveateError as FoveateError
from foveate.core.errors import InputError as InputError
from foveate.core.errors import ModelError as ModelError
from foveate.core.errors import PolicyError as PolicyError
from foveate.core.errors import StoreError as StoreError
from foveate.core.labels import Found as Found
from foveate.core.labels import Labels as Labels
from foveate.core.model import DenseModel as DenseModel
from foveate.core.model import Model as Model
from foveate.core.model import Picture as Picture
from foveate.core.results import Hit as Hit
from foveate.core.results import SearchResult as SearchResult
from foveate.core.results import Stats as Stats
from foveate.core.scanpath import Foa as Foa
from foveate.core.scanpath import Scanpath as Scanpath
from foveate.core.trace import Event as Event
from foveate.formats.exporting import export as export
from foveate.imaging.example import Concept as Concept
from foveate.imaging.example import Example as Example
from foveate.imaging.video.reading import Frame as Frame
from foveate.plugins.checker.checker import check_policy as check_policy
from foveate.scenarios.runner import run as run

__version__: str
