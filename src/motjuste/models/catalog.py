"""The base models that adapters are trained on. Each is pinned, since an adapter is valid for one revision only."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from motjuste.errors import InputError


@dataclass(frozen=True)
class ArchitectureSpec:
    """The constants of a post-LayerNorm transformer encoder, and the names of its modules in transformers."""

    model_class: str
    mask_token: str
    layer_norm_epsilon: float
    first_position: int
    """The row of the position embeddings that the first token uses."""
    embeddings: str
    layers: str
    # Relative to one layer.
    query: str
    key: str
    value: str
    attention_output: str
    attention_norm: str
    ffn_up: str
    ffn_down: str
    output_norm: str
    # The masked-LM head.
    head_dense: str
    head_norm: str
    head_output: str
    head_bias: str


ROBERTA = ArchitectureSpec(
    model_class="RobertaForMaskedLM",
    mask_token="<mask>",
    layer_norm_epsilon=1e-5,
    first_position=2,
    embeddings="roberta.embeddings",
    layers="roberta.encoder.layer",
    query="attention.self.query",
    key="attention.self.key",
    value="attention.self.value",
    attention_output="attention.output.dense",
    attention_norm="attention.output.LayerNorm",
    ffn_up="intermediate.dense",
    ffn_down="output.dense",
    output_norm="output.LayerNorm",
    head_dense="lm_head.dense",
    head_norm="lm_head.layer_norm",
    head_output="lm_head.decoder",
    head_bias="lm_head.bias",
)

XLM_ROBERTA = replace(ROBERTA, model_class="XLMRobertaForMaskedLM")

# The sentence encoders have no masked-LM head, so the `head_*` names and `mask_token` are unused.
MINILM = replace(
    ROBERTA,
    model_class="BertModel",
    layer_norm_epsilon=1e-12,
    first_position=0,
    embeddings="embeddings",
    layers="encoder.layer",
)

DISTILBERT = ArchitectureSpec(
    model_class="DistilBertForMaskedLM",
    mask_token="[MASK]",
    layer_norm_epsilon=1e-12,
    first_position=0,
    embeddings="distilbert.embeddings",
    layers="distilbert.transformer.layer",
    query="attention.q_lin",
    key="attention.k_lin",
    value="attention.v_lin",
    attention_output="attention.out_lin",
    attention_norm="sa_layer_norm",
    ffn_up="ffn.lin1",
    ffn_down="ffn.lin2",
    output_norm="output_layer_norm",
    head_dense="vocab_transform",
    head_norm="vocab_layer_norm",
    head_output="vocab_projector",
    head_bias="vocab_projector.bias",
)


@dataclass(frozen=True)
class BaseModelSpec:
    """One revision of a pretrained encoder on the Hugging Face hub."""

    name: str
    repository: str
    revision: str
    checksums: Mapping[str, str]
    """The SHA-256 of each file."""
    megabytes: int
    """The size of the download."""
    architecture: ArchitectureSpec
    layers: tuple[int, ...]
    """The indices of the layers in use. A trained model may drop some."""
    attention_head_count: int


BASE_MODELS = {
    base.name: base
    for base in [
        BaseModelSpec(
            name="roberta-base",
            repository="FacebookAI/roberta-base",
            revision="e2da8e2f811d1448a5b465c236feacd80ffbac7b",
            checksums={
                "config.json": "ef0185e2aae6e06c5f105a285006952c340e20c7dbf43c86ec82601b13fc45e9",
                "tokenizer.json": "847bbeab6174d66a88898f729d52fa8d355fafe1bea101cf960dd404581df70e",
                "model.safetensors": "5bde1d28afb363d0103324efeb5afc8b2b397fe5e04beabb9b1ef355255ade81",
            },
            megabytes=500,
            architecture=ROBERTA,
            layers=tuple(range(12)),
            attention_head_count=12,
        ),
        BaseModelSpec(
            name="distilbert-base-uncased",
            repository="distilbert/distilbert-base-uncased",
            revision="12040accade4e8a0f71eabdb258fecc2e7e948be",
            checksums={
                "config.json": "69c94b0222d5d1f4b0ad027ca7416cdafb98378cbbb8305d0bf47c9365c60c83",
                "tokenizer.json": "ce64fce797c24f68df90b40a3f74f579b336a493db14bd583fd520ea0d8c9a98",
                "model.safetensors": "5e3f1108e3cb34ee048634875d8482665b65ac713291a7e32396fb18f6ff0063",
            },
            megabytes=270,
            architecture=DISTILBERT,
            layers=tuple(range(6)),
            attention_head_count=12,
        ),
        BaseModelSpec(
            name="xlm-roberta-base",
            repository="FacebookAI/xlm-roberta-base",
            revision="e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
            checksums={
                "config.json": "d66ed8cd4f2a93b358c245e50736fa389ed4f35c0bae7aad0b32abb20c62b579",
                "tokenizer.json": "a898ea75433890f6610f4e470b8ebeb0c21dce5c8dd61f892eb09eb5919d2e2c",
                "model.safetensors": "6fd4797bc397c3b8b55d6bb5740366b57e6a3ce91c04c77f22aafc0c128e6feb",
            },
            megabytes=1130,
            architecture=XLM_ROBERTA,
            layers=tuple(range(12)),
            attention_head_count=12,
        ),
        BaseModelSpec(
            name="roberta-large",
            repository="FacebookAI/roberta-large",
            revision="722cf37b1afa9454edce342e7895e588b6ff1d59",
            checksums={
                "config.json": "82ba49810e6441735e696033ac2512ee09da555507b2917ac3865b202d592cc3",
                "tokenizer.json": "847bbeab6174d66a88898f729d52fa8d355fafe1bea101cf960dd404581df70e",
                "model.safetensors": "047c85f0b96269cd62e6f732644f067004eebd95af5b5d35965ae2528f13bf38",
            },
            megabytes=1430,
            architecture=ROBERTA,
            layers=tuple(range(24)),
            attention_head_count=16,
        ),
        BaseModelSpec(
            name="all-MiniLM-L6-v2",
            repository="sentence-transformers/all-MiniLM-L6-v2",
            revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
            checksums={
                "config.json": "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
                "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
                "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
            },
            megabytes=92,
            architecture=MINILM,
            layers=tuple(range(6)),
            attention_head_count=12,
        ),
        BaseModelSpec(
            name="paraphrase-multilingual-MiniLM-L12-v2",
            repository="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
            revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
            checksums={
                "config.json": "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e",
                "tokenizer.json": "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
                "model.safetensors": "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
            },
            megabytes=480,
            architecture=MINILM,
            layers=tuple(range(12)),
            attention_head_count=12,
        ),
    ]
}

PUBLIC_REPOSITORIES = {
    "gpt2": "openai-community/gpt2",
    "gpt2-medium": "openai-community/gpt2-medium",
    "bart-base": "facebook/bart-base",
    "bert-large-cased": "google-bert/bert-large-cased",
}
"""The unpinned models that the baseline methods use, by short name."""


def get_base_model(name: str) -> BaseModelSpec:
    """Return the pinned base model called `name`, or raise InputError."""
    if name not in BASE_MODELS:
        raise InputError(f"Unknown model {name!r}. Choose from: {', '.join(BASE_MODELS)}.")
    return BASE_MODELS[name]
