"""What first-call tuning tells its user."""

import logging
import warnings

LOG = logging.getLogger("clgemm_tuner")


def warn(message: str) -> None:
    """It is logged too, so that the log tells the whole story."""
    LOG.info("%s", message)
    warnings.warn(message, stacklevel=1)
