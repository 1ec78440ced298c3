ascend_operator_sources = files('operators.cpp')
