"""Plugins that ship with the host and always load. They use the hooks that packs use.

Every start and every worker imports these modules, so each keeps its libraries for when it runs.
"""

from vmaf_host._builtin import allowances, client_config, http, tracing, variables

PLUGINS = (allowances, client_config, http, tracing, variables)
