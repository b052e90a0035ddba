// Package builtin has the operators that compute, one to a file.
package builtin

import (
	"fmt"
	"math"

	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
)

// Specs returns the operators of this package.
func Specs() []operator.Spec {
	return []operator.Spec{filterSpec, mapSpec, selectSpec, switchSpec, unpivotSpec, windowSpec, changeSpec, anomalySpec, clusterSpec}
}

// numberOf reads a field that must be a number. It is not ok, and no error, for a null.
func numberOf(field *record.Field, r *record.Record) (x float64, ok bool, err error) {
	const largest = 1e150 // squares must stay finite
	v, err := field.Get(r)
	switch {
	case err != nil || v.IsNull():
		return 0, false, err
	case !v.IsNumber():
		return 0, false, fmt.Errorf("%s is %s, not a number; filter such records out or convert the field",
			field.Name, v.Brief())
	}
	if x = v.Float(); math.Abs(x) > largest {
		return 0, false, fmt.Errorf("%s is %g, and the limit is %g; filter such records out or scale the field", field.Name, x, largest)
	}
	return x, true, nil
}
