/* Storing what agents have written, before their sandbox goes. */
#ifndef MR_SESSION_SALVAGE_H
#define MR_SESSION_SALVAGE_H

#include "sandbox/sandbox.h"

/* For mr_client's `before_removal`. What cannot be read soon is given up. */
void mr_sessions_salvage(const mr_sandbox *sandbox);

#endif
