/* Calls of CANN's that the double lacks, and whose names could mislead the shim. They do nothing. */
#define EMPTY(name) \
  __attribute__((visibility("default"))) int name(void) { return 0; }

EMPTY(aclnnMoeFinalizeRouting)
EMPTY(aclnnGroupedMatmulFinalizeRoutingWeightNz)
EMPTY(aclRfft1D)
EMPTY(aclStft)
EMPTY(aclnnFinalize)
EMPTY(aclnnAicpuFinalize)
EMPTY(aclnnCalculateMatmulWeightSizeV2)
EMPTY(aclrtSetStreamOverflowSwitch)
EMPTY(aclrtNpuGetFloatOverFlowStatus)
EMPTY(aclprofGetStepTimestamp)
EMPTY(HcclGetCommAsyncError)
EMPTY(HcclCommGetStatus)
