/* outputs.h - makes this program's transports and formats known to the layers below. */
#ifndef SB_OUTPUT_OUTPUTS_H
#define SB_OUTPUT_OUTPUTS_H

/* Call it once, before any subscription is read or made, and before any other thread starts. */
void sb_outputs_register(void);

#endif
