"""Typer's options, made from the groups that `gpuperm.options` declares and from dataclasses of its own."""

import inspect
from collections.abc import Callable
from dataclasses import Field, asdict, dataclass, field, fields, is_dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from typer import BadParameter, Option

from gpuperm import options

Given = dict[str, Any]
"""The options of a group that were typed. The others are left to the Python function's defaults."""


@dataclass(frozen=True)
class Group:
    """As ``Annotated[Given, Group(...)]``, a command takes the options that this class itself declares."""

    declared: type[options.Options]
    only: tuple[str, ...] = ()
    renamed: dict[str, str] = field(default_factory=dict)

    def parameters(self) -> dict[str, inspect.Parameter]:
        """By their names in Python."""
        names = self.only or inspect.get_annotations(self.declared)
        return {
            option.name: self._parameter(option)
            for option in fields(self.declared)
            if option.name in names and option.metadata
        }

    def _parameter(self, option: Field[Any]) -> inspect.Parameter:
        name, kind = self.renamed.get(option.name, option.name), option.metadata["kind"]
        flag = name.replace("_", "-")
        settings: dict[str, Any] = {"metavar": {int: "N", float: "X", str: "TEXT", Path: "FILE"}.get(kind)}
        if option.metadata["or_auto"]:
            settings = {"metavar": f"{settings['metavar']}|auto", "parser": partial(_or_auto, kind)}
        default = ("yes" if option.default else "no") if kind is bool else option.default
        help = option.metadata["help"] + ("" if default is None else f" Default: {default}.")
        typed = in_panel(
            self.declared.title, help, f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}", **settings
        )
        read_as = Any if option.metadata["or_auto"] else kind | None
        annotation = Annotated[read_as, typed]  # type: ignore[valid-type]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _or_auto(kind: type, text: str) -> Any:
    try:
        return text if text == "auto" else kind(text)
    except ValueError:
        raise BadParameter(f"'{text}' is neither a {'whole ' * (kind is int)}number nor auto") from None


def given(group: Any) -> Given:
    """The options of a dataclass that were given."""
    return {name: value for name, value in asdict(group).items() if value is not None}


def in_panel(panel: str, help: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=help, rich_help_panel=panel, **settings)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the options of each group or dataclass in its place, and gather them again."""
    shown: list[inspect.Parameter] = []
    groups: dict[str, tuple[Any, dict[str, inspect.Parameter]]] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        kind: Any = parameter.annotation
        if is_dataclass(kind):
            groups[name] = kind, dict(inspect.signature(kind).parameters)  # type: ignore[arg-type]
        elif group := next((part for part in get_args(kind) if isinstance(part, Group)), None):
            groups[name] = dict, group.parameters()
        shown += groups[name][1].values() if name in groups else [parameter]

    @wraps(command)
    def flat(**typed: Any) -> None:
        gathered = {}
        for name, (gather, members) in groups.items():
            values = {key: typed.pop(member.name) for key, member in members.items()}
            gathered[name] = gather(**{key: value for key, value in values.items() if value is not None})
        command(**gathered, **typed)

    signature = inspect.Signature([parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in shown])
    flat.__signature__ = signature  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return flat


_run = partial(in_panel, options.RunOptions.title)


@dataclass(frozen=True)
class Output:
    seed: Annotated[int, _run("The same seed gives the same numbers.", min=0, metavar="N")] = 0
    out: Annotated[Path | None, _run("Write tables, figures and a report here.", metavar="FOLDER")] = None
    overwrite: Annotated[bool, _run("Replace earlier results in that folder.", "--overwrite")] = False


Preparation = Annotated[Given, Group(options.PreparationOptions)]
Model = Annotated[Given, Group(options.ModelOptions)]
Shared = Annotated[Given, Group(options.SharedOptions)]
FeatureTest = Annotated[Given, Group(options.FeatureOptions)]
ModelTest = Annotated[Given, Group(options.ValidationOptions)]
SecondModelTest = Annotated[
    Given, Group(options.ValidationOptions, renamed={"n_permutations": "model_permutations"})
]
Running = Annotated[Given, Group(options.RunOptions)]
ModelName = Annotated[
    Literal["oplsr", "opls", "pls"] | None,
    in_panel(
        options.ModelOptions.title,
        "Default: oplsr for the feature test, opls for the model test (pls for several responses).",
        "--model",
    ),
]
Published = Annotated[
    bool,
    in_panel(
        options.FeatureOptions.title, "The paper's procedure; other options override it.", "--published"
    ),
]
WithModelTest = Annotated[
    bool,
    in_panel(
        options.ValidationOptions.title, "Whether to test the model too.", "--model-test/--no-model-test"
    ),
]
ColorBy = Annotated[
    str | None, _run("Colour the score plot by this column too.", "--color-by", "--colour-by", metavar="NAME")
]
Scheduler = Annotated[str | None, _run("Compute on this Dask cluster.", metavar="ADDRESS")]
