package memory_test

import (
	"fmt"
	"log"

	"github.com/weirlake/weir/memory"
)

func ExampleNewBudget() {
	bytes, err := memory.ParseSize("256MiB")
	if err != nil {
		log.Fatal(err)
	}
	budget := memory.NewBudget(bytes) // for table.Options.Budget
	usage := budget.Usage()
	fmt.Println(usage.Total>>20, usage.Peak, usage.Waited)
	// Output: 256 0 0s
}
