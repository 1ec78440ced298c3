ascend_operator_sources = files('mappings.cpp', 'operators.cpp', 'recipe.cpp')
