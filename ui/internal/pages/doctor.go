package pages

import (
	"net/http"
	"time"

	"github.com/gale/gale/internal/observe/advice/collect"
	"github.com/gale/gale/internal/thrift/storm"
)

// doctorPeriod is how long the doctor measures a topology.
const doctorPeriod = 10 * time.Second

func (p Pages) diagnoseCluster(r *http.Request) (any, error) {
	return collect.DiagnoseCluster(r.Context(), p.Nimbus, p.Conf, ""), nil
}

func (p Pages) diagnoseTopology(r *http.Request) (any, error) {
	info, err := storm.GetTopologyInfoWithOpts.Call(r.Context(), p.Nimbus, storm.InfoArgs{ID: r.PathValue("id"), Options: storm.GetInfoOptions{NumErrChoice: storm.NoErrors}})
	if err != nil {
		return nil, err
	}
	return collect.DiagnoseTopology(r.Context(), p.Nimbus, info.Name, doctorPeriod)
}
