from .contraction.plan import Plan as Plan
from .contraction.plan import evaluate as evaluate
from .drawing import draw as draw
from .ensemble.ensemble import Ensemble as Ensemble
from .ensemble.sparse import SparseEnsemble as SparseEnsemble
from .ensemble.vectors import Vectors as Vectors
from .errors import InputError as InputError
from .errors import LimitError as LimitError
from .features import ObservableFeatures as ObservableFeatures
from .geometry import Geometry as Geometry
from .geometry import GeometryTransformer as GeometryTransformer
from .geometry import neighbors as neighbors
from .geometry import unusual as unusual
from .graphs import Observable as Observable
from .graphs import Polynomial as Polynomial
from .graphs import count as count
from .graphs import iter_observables as iter_observables
from .graphs import observable_set as observable_set
from .graphs import observables as observables
from .graphs.patterns import patterns as patterns
from .io import load as load
from .io import load_pairs as load_pairs
from .io import load_vectors as load_vectors
from .io import save as save
from .io import save_vectors as save_vectors
from .subgraphs import subgraph_counts as subgraph_counts

__version__: str
