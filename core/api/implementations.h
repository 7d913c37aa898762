/* The headers that declare the core's function for each operation. */
#ifndef MR_API_IMPLEMENTATIONS_H
#define MR_API_IMPLEMENTATIONS_H

#include "api/checks.h"
#include "api/client.h"
#include "journal/operations.h"
#include "sandbox/files.h"
#include "sandbox/git.h"
#include "sandbox/lifecycle.h"
#include "sandbox/mise.h"
#include "sandbox/network.h"
#include "sandbox/operations.h"
#include "sandbox/snapshot.h"
#include "sandbox/workspace.h"
#include "session/agents.h"
#include "session/observe.h"
#include "session/operations.h"
#include "session/tools.h"

#endif
