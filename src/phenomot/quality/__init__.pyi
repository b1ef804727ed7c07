from .assessment import assess as assess
from .spots import SECOND_LOOK as SECOND_LOOK
from .spots import unexplained as unexplained
from .verdict import CHECK as CHECK
from .verdict import GOOD as GOOD
from .verdict import POOR as POOR
from .verdict import Verdict as Verdict
from .verdict import entries as entries
