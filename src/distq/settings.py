"""One run's config, typed and checked."""

from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Annotated, Any, Literal, Self, TypeVar

import torch
from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    field_validator,
    model_validator,
)

from distq.algorithms.actor_critic import ActorCritic
from distq.algorithms.base import Algorithm, Parts
from distq.algorithms.config import AgentConfig, AlgorithmConfig, Steps
from distq.algorithms.optimizer import OptimizerConfig
from distq.algorithms.q_learning import QLearning
from distq.component import (
    Count,
    Int,
    Positive,
    Proportion,
    Section,
    Switch,
    TargetConfig,
    find_class,
    is_capturable,
)
from distq.data.base import NoEnvironment, OptionalData
from distq.envs.base import Environment, merge_keys
from distq.envs.spaces import Kind, Spaces
from distq.errors import ConfigError, InvalidCombination
from distq.exploration.base import Exploration
from distq.heads.base import Head
from distq.lightning_config import Logger, TrainerKeys
from distq.maths.randomness import Stream, derive, seeded
from distq.networks.actor_critic import ActorConfig
from distq.networks.network import Network, NetworkConfig
from distq.policies.base import Policy
from distq.replay.uniform import Replay
from distq.storage.folder import refuse_built_in
from distq.targets.bellman import Bellman

Parsed = TypeVar("Parsed", bound=Section)
OUT_OF_RANGE = {"greater_than", "greater_than_equal", "less_than", "less_than_equal", "too_long"}


def _count_or_auto(value: Any, _: Any) -> Any:
    """Check a number as a `Count` alone, so that its error names the key and not the union's branches."""
    return value if value == "auto" else TypeAdapter(Annotated[Count, Field(le=100_000)]).validate_python(value)


class Evaluation(Section):
    every: Steps
    episodes: Annotated[Count | Literal["auto"], WrapValidator(_count_or_auto)]
    epsilon: Proportion
    max_steps: Count = Field(le=10**9)
    env: dict[str, Any] = Field(default_factory=dict)  # the keys in which evaluation's environment differs


class Period(Section):
    every: Steps


class Log(Period):
    info: tuple[str, ...] = ()  # entries of an episode's last `info`

    @field_validator("info")
    @classmethod
    def _has_free_names(cls, keys: tuple[str, ...]) -> tuple[str, ...]:
        refuse_built_in(f"{phase}/{key}" for phase in ("train", "eval") for key in keys)
        return keys


class _WithEnv(Section):
    env: Annotated[SerializeAsAny[Environment], BeforeValidator(Environment.build)]


class Hardware(Section):
    name: str
    accelerator: Literal["auto", "cpu", "gpu"]
    threads: Annotated[Count, Field(le=1024)] | None
    precision: Literal["float32", "bf16", "auto"]
    capture: Switch
    jobs: Annotated[Count, Field(le=10_000)] | None
    pack: Count | None
    retries: Steps
    stall_seconds: Positive
    slurm: dict[str, Any] | None = None

    def uses_bf16(self, device: torch.device) -> bool:
        """Return whether to use bf16. `auto` requires native support, since emulation is slower than float32."""
        if self.precision != "auto":
            return self.precision == "bf16"
        if device.type == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Recipe(Section):
    """Where the defaults came from. They are written out under their own keys, so this is only a record."""

    name: str | None = None
    kind: Kind | None = None


class Settings(Section):
    name: str | None
    seed: Annotated[Int, Field(ge=0, lt=2**63)]
    steps: Count = Field(le=10**12)
    init: str | None
    recipe: Recipe = Recipe()
    algorithm: AlgorithmConfig = AlgorithmConfig()
    env: Annotated[SerializeAsAny[Environment], BeforeValidator(Environment.build)]
    data: SerializeAsAny[OptionalData] = Field(None, exclude_if=lambda data: data is None)
    head: Annotated[SerializeAsAny[Head], BeforeValidator(Head.build)]
    policy: Annotated[SerializeAsAny[Policy], BeforeValidator(Policy.build)]
    target: Annotated[SerializeAsAny[Bellman], BeforeValidator(Bellman.build)]
    replay: Annotated[SerializeAsAny[Replay], BeforeValidator(Replay.build)]
    optimizer: OptimizerConfig
    exploration: Annotated[SerializeAsAny[Exploration], BeforeValidator(Exploration.build)]
    agent: AgentConfig
    network: NetworkConfig
    actor: ActorConfig = ActorConfig()
    eval: Evaluation
    log: Log
    checkpoint: Period
    hardware: Hardware
    logger: Logger
    callbacks: dict[str, TargetConfig] = Field(default_factory=dict)
    trainer: TrainerKeys = TrainerKeys()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.policy.needs_distribution and not self.head.learns_distribution:
            raise InvalidCombination(
                f"policy={self.policy.name} needs a return distribution, and this head or projection learns none"
            )
        alpha = getattr(self.policy, "alpha", 1) if self.policy.has_threshold else 1
        if getattr(self.head, "num_atoms", inf) < (needed := self.head.atoms_for_tail(alpha)):
            raise InvalidCombination(f"the worst {alpha:g} of Z needs at least {needed} quantiles", "head.num_atoms")
        if (self.policy.fixed or self.policy.has_threshold) and self.target.shapes_reward:
            cause = f"target={self.target.name} would not learn the return of policy={self.policy.name}"
            raise InvalidCombination(cause, "target")
        for key, steps in [
            ("agent.n_step", self.agent.n_step),
            ("replay.sequence_length", self.replay.sequence_length),
        ]:
            if self.replay.capacity < (least := steps * self.env.num_envs):
                raise InvalidCombination(f"replay.capacity must be at least {key} × env.num_envs, which is {least}")
        if self.hardware.capture is True and self.is_stepwise:
            raise InvalidCombination(
                "hardware.capture=true would replay updates without the callbacks or the trainer's keys"
            )
        return self

    @classmethod
    def parse(cls, config: dict[str, Any]) -> Self:
        """Check a config. Its `support` and `projection` are fields of its head."""
        return parse_section(cls, _with_heads_sections(_with_data(config)))

    def dump(self) -> dict[str, Any]:
        """Return the config as plain data, in the shape that `parse` takes."""
        config = self.model_dump(mode="json")
        return config | {key: config["head"].pop(key) for key in ("projection", "support") if key in config["head"]}

    def caveat(self) -> str | None:
        """Return a warning if this run will learn nothing or cannot be repeated, and otherwise None."""
        warm_up, period = self.agent.learning_starts, self.agent.train_every
        last_step = self.steps + -self.steps % self.env.num_envs
        if self.agent.updates_by(last_step):
            return self.env.caveat()
        also = f" and agent.train_every={period}" if self.steps > warm_up else ""
        return f"Note: nothing is learned in steps={self.steps}, since agent.learning_starts={warm_up}{also}."

    @property
    def eval_env(self) -> Environment:
        if not self.eval.env:
            return self.env
        return parse_section(_WithEnv, {"env": merge_keys(self.env.model_dump(), self.eval.env)}, "eval").env

    @property
    def has_env(self) -> bool:
        return not isinstance(self.env, NoEnvironment)

    @property
    def needs_one_copy(self) -> bool:
        """Return whether only one copy of the environment may be open, so that evaluation must close training's."""
        return bool(self.env.conflict or self.eval_env.conflict)

    @property
    def sequence_length(self) -> int:
        """Return the single steps that come with each sample. Beside twins, the reported critic needs the first."""
        return max(self.replay.sequence_length, int(self.actor.needs_first_steps(self.agent.n_step)))

    @property
    def biases_z(self) -> bool:
        """Return whether the target is shaped, so that Z is not meant to be the distribution of the real return."""
        return self.target.shapes_reward or self.actor.biases_z or self.algorithm.biases_z

    @cached_property
    def explores(self) -> bool:
        """Return whether to explore. It would bias a fixed policy's n-step returns, unless traces are cut."""
        return not (self.policy.fixed and self.agent.n_step > 1 and not self.agent.cut_traces)

    def epsilon(self, step: int) -> float:
        return self.agent.epsilon.at(step) if self.explores else 0.0

    @property
    def is_stepwise(self) -> bool:
        """Return whether Lightning must see each update."""
        return bool(self.callbacks or self.trainer.profiler or self.trainer.detect_anomaly)

    @property
    def is_captured(self) -> bool:
        """Return whether updates are captured and replayed. `auto` requires all their code to be capturable."""
        if self.hardware.capture != "auto":
            return self.hardware.capture
        opted_in = self.algorithm.target is None or is_capturable(find_class(self.algorithm.target, object))
        return opted_in and self.has_only_capturable_parts and self.optimizer.fused and not self.is_stepwise

    @property
    def has_only_capturable_parts(self) -> bool:
        parts = [self.head, getattr(self.head, "projection", None), self.policy, self.target]
        classes = [*(type(part) for part in parts if part), *filter(None, [self.network.user_encoder])]
        return all(map(is_capturable, classes))

    @property
    def is_packable(self) -> bool:
        """Return whether jobs with these settings may share a process and its kernels."""
        exploration = self.hardware.capture is True or is_capturable(type(self.exploration))
        return self.is_captured and exploration and self.logger.target is None and not self.needs_one_copy

    def parts(self, spaces: Spaces, policy_data: Any = None, device: torch.device | str = "cpu") -> Parts:
        support = None
        if self.data is not None:
            support = 0.0 if self.policy.fixed else self.data.support
        return Parts(
            spaces=spaces,
            head=self.head,
            agent=self.agent,
            network=self.network,
            actor=self.actor,
            policy=self.policy,
            policy_data=policy_data,
            bellman=self.target,
            replay=self.replay,
            seed=self.seed,
            device=torch.device(device),
            clips_rewards=self.env.clip_rewards,
            support=support,
        )

    def build_network(self, spaces: Spaces) -> Network:
        """Return the network on the CPU, with the initial weights of this seed."""
        return self.parts(spaces).initial_network()

    def build_algorithm(self, spaces: Spaces, policy_data: Any, device: torch.device) -> Algorithm:
        parts = replace(self.parts(spaces, policy_data, device), bf16=self.hardware.uses_bf16(device))
        with seeded(derive(self.seed, Stream.WEIGHTS, 1)):  # for the modules that a subclass adds
            if self.algorithm.target is not None:
                algorithm = self.algorithm.build(Algorithm, "algorithm", parts)
            else:
                algorithm = ActorCritic(parts) if spaces.is_continuous else QLearning(parts)
        algorithm.to(device).configure_optimizer(self.optimizer)
        return algorithm


def parse_section(kind: type[Parsed], config: Any, *prefix: str) -> Parsed:
    """Validate a section, or raise a one-line ConfigError. `prefix` is the section's place in the config."""
    try:
        return kind.model_validate(config)
    except ValidationError as error:
        raise _explain(error, *prefix) from None


def _with_data(config: dict[str, Any]) -> dict[str, Any]:
    """Adapt the config to offline data, where a step is one update and `env=none` takes the data's spaces."""
    if not config.get("data"):
        return config
    env = config["env"] | {"num_envs": 1}
    if env.get("_target_") == f"{NoEnvironment.__module__}.NoEnvironment":
        env["data"] = config["data"]
    return config | {"env": env, "agent": config["agent"] | {"learning_starts": 0, "train_every": 1, "n_step": 1}}


def _with_heads_sections(config: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(config.get("head"), dict):
        raise ConfigError("choose one, as in head=c51", "head")
    config = dict(config)
    sections = {name: config.pop(name) for name in ("support", "projection") if name in config}
    return config | {"head": config["head"] | sections}


def _explain(error: ValidationError, *prefix: str) -> ConfigError:
    """Return one of the problems as a one-line error. A typo comes before a value that is only out of range."""
    problems = []
    for detail in error.errors():
        path = [*prefix, *(name for name in detail["loc"] if isinstance(name, str))]
        if path[:2] in (["head", "support"], ["head", "projection"]):
            path = path[1:]
        key, context = ".".join(path), detail.get("ctx", {})
        if isinstance(cause := context.get("error"), ConfigError):
            is_complete = cause.key or isinstance(cause, InvalidCombination)
            problems.append(cause if is_complete else ConfigError(str(cause), key))
        elif detail["type"] == "extra_forbidden":
            problems.append(ConfigError("unknown key", key))
        elif detail["type"] == "missing":
            problems.append(ConfigError("needs a value", key))
        elif detail["type"] == "less_than_equal":
            problems.append(InvalidCombination(f"the limit is {context['le']:,}, got {detail['input']!r}", key))
        else:
            kind = InvalidCombination if detail["type"] in OUT_OF_RANGE else ConfigError
            problems.append(kind(f"{detail['msg'].removeprefix('Input ')}, got {detail['input']!r}", key))
    return min(problems, key=lambda problem: isinstance(problem, InvalidCombination))
