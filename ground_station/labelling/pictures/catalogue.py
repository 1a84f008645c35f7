from ground_station.labels import open_pictures as open_pictures
