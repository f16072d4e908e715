"""The least that ReFrame can be asked to do: the peer of a trivial shunter job."""

import reframe
import reframe.utility.sanity as sanity
from reframe.core.builtins import sanity_function


@reframe.simple_test
class Trivial(reframe.RunOnlyRegressionTest):
    valid_systems = ["*"]  # noqa: RUF012
    valid_prog_environs = ["*"]  # noqa: RUF012
    executable = "echo done"

    @sanity_function
    def is_done(self) -> object:
        return sanity.assert_found("done", self.stdout)
