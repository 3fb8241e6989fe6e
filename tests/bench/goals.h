// What sonde aims for, as bounds on figures and on their ratios.
#pragma once

// Prints each goal, and whether it was met.
void goals_print(void);
