;; Storm's UI loads ring-cors, which Maven Central lacks. It only adds headers for browsers.
(ns ring.middleware.cors)

(defn wrap-cors [handler & _] handler)
