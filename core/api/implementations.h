/* The headers that declare the core's function for each operation. */
#ifndef MR_API_IMPLEMENTATIONS_H
#define MR_API_IMPLEMENTATIONS_H

#include "api/checks/checks.h"
#include "api/client.h"
#include "observe/observe.h"
#include "process/operations.h"
#include "reaper/reaper.h"
#include "sandbox/files/files.h"
#include "sandbox/git/git.h"
#include "sandbox/lifecycle.h"
#include "sandbox/network.h"
#include "sandbox/operations.h"
#include "sandbox/snapshot/snapshot.h"
#include "sandbox/toolbox.h"
#include "sandbox/users.h"
#include "sandbox/workspace/workspace.h"
#include "serve/operations.h"
#include "session/agents/agents.h"
#include "session/changes.h"
#include "session/operations.h"
#include "session/tools/tools.h"

#endif
