/* A set of nodes, keyed by what they compute: their op, attributes and operands. */
#pragma once

#include "ir/graph.h"
#include "ir/names.h"

/* Start with (NodeSet){.arena = arena}. */
typedef Names NodeSet;

/* The member that computes the same as `node`; if there is none, `node` joins the set and is returned. */
Node *node_set_intern(NodeSet *set, Node *node);
