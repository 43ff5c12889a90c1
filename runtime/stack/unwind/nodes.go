package unwind

import (
	"encoding/binary"
	"slices"

	"gtr/compiler/object"
)

// A Node is one node of the search tree, as the UnwindTables map stores it.
type Node [object.NodeSize]byte

// Nodes arranges a table as a search tree, and returns its nodes by index. The root is node 0.
func Nodes(table []Row) []Node {
	nodes := make([]Node, 1, len(table)/(object.NodeRows-1)+object.TableLevels)
	for len(table) > object.NodeRows {
		var above []Row
		for rows := range slices.Chunk(table, object.NodeRows) {
			above = append(above, Row{rows[0].Offset, object.RuleNode | object.Rule(len(nodes))<<object.RuleKindBits})
			nodes = append(nodes, nodeOf(rows))
		}
		table = above
	}
	nodes[0] = nodeOf(table)
	return nodes
}

// nodeOf fills a node, repeating the last row.
func nodeOf(rows []Row) (node Node) {
	for i := range object.NodeRows {
		row := rows[min(i, len(rows)-1)]
		binary.LittleEndian.PutUint32(node[4*i:], row.Offset)
		binary.LittleEndian.PutUint32(node[4*(object.NodeRows+i):], uint32(row.Rule))
	}
	return node
}
