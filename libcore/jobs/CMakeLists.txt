hrxdb_add_layer(jobs
  answer.cpp
  eval.cpp
  gather.cpp
  query_feed.cpp
  row_list.cpp
  stage.cpp
  top_k.cpp)
