package syntax

// Walk calls visit on n and, if that returns true, walks the nodes inside n in
// source order. It enters nested functions too.
func Walk(n Node, visit func(Node) bool) {
	if n == nil || !visit(n) {
		return
	}
	switch n := n.(type) {
	case *Index:
		walkAll(visit, n.Object, n.Key)
	case *Call:
		Walk(n.Func, visit)
		walkAll(visit, n.Args...)
	case *Function:
		walkAll(visit, n.Body...)
	case *Table:
		for _, field := range n.Fields {
			walkAll(visit, field.Key, field.Value)
		}
	case *Binary:
		walkAll(visit, n.Left, n.Right)
	case *Unary:
		Walk(n.Operand, visit)
	case *Paren:
		Walk(n.Inner, visit)
	case *Local:
		walkAll(visit, n.Values...)
	case *LocalFunction:
		Walk(n.Func, visit)
	case *Assign:
		walkAll(visit, n.Targets...)
		walkAll(visit, n.Values...)
	case *CallStmt:
		Walk(n.Call, visit)
	case *Do:
		walkAll(visit, n.Body...)
	case *While:
		Walk(n.Cond, visit)
		walkAll(visit, n.Body...)
	case *Repeat:
		walkAll(visit, n.Body...)
		Walk(n.Cond, visit)
	case *If:
		Walk(n.Cond, visit)
		walkAll(visit, n.Then...)
		walkAll(visit, n.Else...)
	case *NumericFor:
		walkAll(visit, n.Start, n.Limit, n.Step)
		walkAll(visit, n.Body...)
	case *GenericFor:
		walkAll(visit, n.Values...)
		walkAll(visit, n.Body...)
	case *Return:
		walkAll(visit, n.Values...)
	}
}

func walkAll[N Node](visit func(Node) bool, nodes ...N) {
	for _, n := range nodes {
		Walk(n, visit)
	}
}
