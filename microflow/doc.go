// Package microflow loads a flow, cuts it into micro-workflows and runs them.
// However the flow is cut, its results are the same, record for record.
//
// [Load] checks a flow file, [Flow.Cut] divides it, and [Plan.Run] runs the
// pieces. [NewOperator] adds an operator written in Go. Package refactor
// chooses cuts and writes the pieces' files.
package microflow
