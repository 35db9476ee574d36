from .launcher import open_gallery as open_gallery
from .review import review_outlines as review_outlines
from .step import Step as Step
