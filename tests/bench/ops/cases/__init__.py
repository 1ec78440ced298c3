"""The cases, by family.

Sizes are those of real models: Qwen2.5-0.5B (896 channels, 4,864 hidden, 14 and 2 heads of 64, 151,936 tokens),
SmolLM2-135M (576, 1,536, 9 and 3 heads), GPT-2 and BERT (768, 3,072, 12 heads), and Llama 3 8B (4,096, 32 and 8 heads
of 128). A peer's variants are the ways in which it can do the work, and Keel is held against the fastest.
"""

from ops.cases import attention, indexing, products, routing, rows

FAMILIES = {
    "rows": rows.CASES,
    "products": products.CASES,
    "attention": attention.CASES,
    "indexing": indexing.CASES,
    "routing": routing.CASES,
}
