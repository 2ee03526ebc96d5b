import importlib
import pkgutil

import benchmarks


def test_every_benchmark_finds_the_names_that_it_imports():
    """Nothing else would tell: mypy does not read them, and they take hours to run."""
    names = {module.name for module in pkgutil.iter_modules(benchmarks.__path__)} - {"__main__"}

    loaded = [importlib.import_module(f"benchmarks.{name}") for name in sorted(names)]

    assert len(loaded) > 20
